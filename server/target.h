#ifndef HLOD_SERVER_TARGET_H_
#define HLOD_SERVER_TARGET_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "backends/backend.h"
#include "backends/executable.h"
#include "compiler/hlo/module.h"
#include "server/device/device.h"

namespace hlod {

// All that the daemon knows of a backend. Several threads may call its functions at once.
struct Target {
  std::string name;
  std::string architecture;  // For requests that name none.
  Device* device = nullptr;  // Where its programs run.

  std::function<absl::StatusOr<CompiledProgram>(Module, const CompileOptions&)> compile;
  std::function<absl::StatusOr<std::unique_ptr<Executable>>(std::string_view program,
                                                            bool use_cache)>
      load;
};

}  // namespace hlod

#endif  // HLOD_SERVER_TARGET_H_
