// NumPy's .npy format, versions 1 to 3.

#ifndef HLOD_SERVER_CLI_NPY_H_
#define HLOD_SERVER_CLI_NPY_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/hlo/literal.h"

namespace hlod::cli {

// Takes either byte order, and C or Fortran order. NumPy saves the types of ml_dtypes without their
// names, so a nameless element is taken as `wanted` if that is such a type and has its width.
absl::StatusOr<Literal> ParseNpy(std::string_view bytes, ElementType wanted);

// `array` is neither a tuple nor a token.
std::string FormatNpy(const Literal& array);

}  // namespace hlod::cli

#endif  // HLOD_SERVER_CLI_NPY_H_
