#ifndef HLOD_TESTS_HARNESS_MISMATCH_H_
#define HLOD_TESTS_HARNESS_MISMATCH_H_

#include <optional>
#include <string>

#include "compiler/hlo/literal.h"

namespace hlod {

// Says how two arrays differ. Any NaN equals any other. Without a tolerance all other elements must
// have the same bits; with one, finite ones may differ by tolerance * (|wanted| + floor).
std::optional<std::string> Mismatch(const Literal& actual, const Literal& wanted,
                                    double tolerance = 0, double floor = 0);

}  // namespace hlod

#endif  // HLOD_TESTS_HARNESS_MISMATCH_H_
