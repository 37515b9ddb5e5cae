#ifndef HLOD_BACKENDS_CPU_CODEGEN_LINK_H_
#define HLOD_BACKENDS_CPU_CODEGEN_LINK_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace hlod::cpu {

// Turns the ELF object of one function into a position-independent image that starts with it.
absl::StatusOr<std::string> LinkImage(std::string_view object);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_CODEGEN_LINK_H_
