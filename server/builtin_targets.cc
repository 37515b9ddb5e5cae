#include "server/builtin_targets.h"

#include "absl/strings/str_cat.h"
#include "backends/cpu/codegen/cpu_compiler.h"
#include "backends/cpu/runtime/cpu_executable.h"
#include "backends/cpu/runtime/isa.h"
#include "backends/interpreter/interpreter_backend.h"
#include "compiler/base/status_macros.h"

namespace hlod {
namespace {

absl::Status CheckIsaWithin(cpu::Isa most, std::string_view name) {
  HLOD_ASSIGN_OR_RETURN(const cpu::Isa isa, cpu::IsaNamed(name));
  if (isa <= most) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("code for ", name, " cannot run here, where the most is ", cpu::NameOf(most)));
}

}  // namespace

absl::StatusOr<std::vector<Target>> BuiltinTargets(Device& host, std::string_view cpu_isa) {
  cpu::Isa isa = cpu::HostIsa();
  if (!cpu_isa.empty()) {
    HLOD_ASSIGN_OR_RETURN(isa, cpu::IsaNamed(cpu_isa));
  }
  HLOD_RETURN_IF_ERROR(CheckIsaWithin(cpu::HostIsa(), cpu::NameOf(isa)));
  return std::vector<Target>{
      {.name = "cpu",
       .architecture = std::string(cpu::NameOf(isa)),
       .device = &host,
       .compile = cpu::Compile,
       .load = cpu::Load,
       .check_runs = [isa](std::string_view name) { return CheckIsaWithin(isa, name); }},
      {.name = "interpreter",
       .device = &host,
       .compile = interpreter::Compile,
       .load = [](std::string_view program, bool) { return interpreter::Load(program); }},
  };
}

void WarmUpCompilers() { cpu::WarmUpCompiler(); }

}  // namespace hlod
