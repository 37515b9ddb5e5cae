#ifndef HLOD_BACKENDS_ARTIFACT_FORMAT_1_H_
#define HLOD_BACKENDS_ARTIFACT_FORMAT_1_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace hlod {

// Takes the program of a `cpu` artifact of format 1, and returns a serialized wire::Program.
absl::StatusOr<std::string> ConvertFormat1Program(std::string_view program);

}  // namespace hlod

#endif  // HLOD_BACKENDS_ARTIFACT_FORMAT_1_H_
