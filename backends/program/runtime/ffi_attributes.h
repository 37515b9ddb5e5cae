// The attributes of a custom call with XLA's typed FFI. Its backend_config holds them as an MLIR
// dictionary: {mode = 86 : ui8, name = "x", sizes = dense<[1, 2]> : tensor<2xi32>, more = {a =
// true}}

#ifndef HLOD_BACKENDS_PROGRAM_RUNTIME_FFI_ATTRIBUTES_H_
#define HLOD_BACKENDS_PROGRAM_RUNTIME_FFI_ATTRIBUTES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/hlo/literal.h"

namespace hlod {

struct FfiAttribute {
  enum class Kind : uint8_t { kArray = 1, kDictionary, kScalar, kString };  // The FFI's numbers.

  // The entry's value, if it is a bool or an integer.
  std::optional<int64_t> IntegerNamed(std::string_view key) const;

  std::string name;
  Kind kind = Kind::kDictionary;
  Literal numbers;                    // A scalar, or an array of one dimension.
  std::string text;                   // A string.
  std::vector<FfiAttribute> entries;  // Of a dictionary, sorted by name.
};

// Takes untrusted text, and gives a dictionary. It may nest 32 deep, and hold 2^26 numbers.
absl::StatusOr<FfiAttribute> ParseFfiAttributes(std::string_view text);

}  // namespace hlod

#endif  // HLOD_BACKENDS_PROGRAM_RUNTIME_FFI_ATTRIBUTES_H_
