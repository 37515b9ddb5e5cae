#ifndef HLOD_SERVER_BUILTIN_TARGETS_H_
#define HLOD_SERVER_BUILTIN_TARGETS_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/device/device.h"
#include "server/target.h"

namespace hlod {

// The targets of this build. `cpu_isa` names the instruction set that `cpu` compiles for unless a
// request names another, and the most that it runs; empty is the best of this machine.
absl::StatusOr<std::vector<Target>> BuiltinTargets(Device& host, std::string_view cpu_isa);

// Does the one-time set-up that would otherwise slow the first compile of this process.
void WarmUpCompilers();

}  // namespace hlod

#endif  // HLOD_SERVER_BUILTIN_TARGETS_H_
