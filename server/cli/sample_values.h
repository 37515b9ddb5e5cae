// Arguments to try a module on, and a judgement of its results.

#ifndef HLOD_SERVER_CLI_SAMPLE_VALUES_H_
#define HLOD_SERVER_CLI_SAMPLE_VALUES_H_

#include <optional>
#include <random>
#include <string>

#include "compiler/hlo/literal.h"

namespace hlod::cli {

// Floats are normal around 0 with deviation 0.1. Integers, which are often indices, are 0 to 7.
Literal RandomValue(const Shape& shape, std::mt19937_64& generator);

// Says how `got` differs from `wanted`, if it does. A float may be off by `tolerance` times the sum
// of its own size and the array's mean size. A tolerance of 0 chooses one by the element type.
std::optional<std::string> Difference(const Literal& got, const Literal& wanted, double tolerance);

}  // namespace hlod::cli

#endif  // HLOD_SERVER_CLI_SAMPLE_VALUES_H_
