#ifndef HLOD_BACKENDS_CPU_RUNTIME_CORE_COUNT_H_
#define HLOD_BACKENDS_CPU_RUNTIME_CORE_COUNT_H_

#include <optional>
#include <string>

namespace hlod::cpu {

// The cores that this process may keep busy: those of its affinity mask, or its cgroup's CPU quota
// if that is less. Read once.
int UsableCores();

// The tightest quota, in whole cores, on the cgroup that `membership` (the text of
// /proc/self/cgroup) names or on its ancestors, with the hierarchy mounted at `mount`.
std::optional<int> CgroupCoreQuota(const std::string& mount, const std::string& membership);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_CORE_COUNT_H_
