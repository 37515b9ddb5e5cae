#include "server/builtin_targets.h"

#include "backends/cpu/codegen/cpu_compiler.h"
#include "backends/cpu/runtime/cpu_executable.h"
#include "backends/cpu/runtime/isa.h"
#include "backends/interpreter/interpreter_backend.h"
#include "compiler/base/status_macros.h"

namespace hlod {

absl::StatusOr<std::vector<Target>> BuiltinTargets(Device& host, std::string_view cpu_isa) {
  cpu::Isa isa = cpu::HostIsa();
  if (!cpu_isa.empty()) {
    HLOD_ASSIGN_OR_RETURN(isa, cpu::IsaNamed(cpu_isa));
  }
  cpu::WarmUpCompiler();
  return std::vector<Target>{
      {.name = "cpu",
       .architecture = std::string(cpu::NameOf(isa)),
       .device = &host,
       .compile = cpu::Compile,
       .load = cpu::Load},
      {.name = "interpreter",
       .device = &host,
       .compile = interpreter::Compile,
       .load = [](std::string_view program, bool) { return interpreter::Load(program); }},
  };
}

}  // namespace hlod
