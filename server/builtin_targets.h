#ifndef HLOD_SERVER_BUILTIN_TARGETS_H_
#define HLOD_SERVER_BUILTIN_TARGETS_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/device/device.h"
#include "server/target.h"

namespace hlod {

// The targets of this build, ready to compile. `cpu_isa` names the instruction set that `cpu` uses
// unless a request names another; empty is the best that this machine runs.
absl::StatusOr<std::vector<Target>> BuiltinTargets(Device& host, std::string_view cpu_isa);

}  // namespace hlod

#endif  // HLOD_SERVER_BUILTIN_TARGETS_H_
