#include "server/builtin_targets.h"

#include "backends/interpreter/interpreter_backend.h"

namespace hlod {

absl::StatusOr<std::vector<Target>> BuiltinTargets(Device& host, std::string_view cpu_isa) {
  return std::vector<Target>{
      {.name = "interpreter",
       .device = &host,
       .compile = interpreter::Compile,
       .load = [](std::string_view program, bool) { return interpreter::Load(program); }},
  };
}

}  // namespace hlod
