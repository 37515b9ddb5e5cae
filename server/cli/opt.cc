#include <algorithm>
#include <iostream>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "compiler/base/status_macros.h"
#include "compiler/hlo/printer.h"
#include "compiler/passes/pipeline.h"
#include "server/cli/commands.h"
#include "server/cli/module_file.h"
#include "server/file.h"
#include "server/workers/request_module.h"

namespace hlod::cli {
namespace {

absl::StatusOr<Pass> PassNamed(const std::string& name) {
  const auto* found = std::ranges::find(AllPasses(), name, &Pass::name);
  if (found != AllPasses().end()) return *found;
  return absl::InvalidArgumentError(
      absl::StrCat("there is no pass \"", name, "\"; `hlod opt --list` names them"));
}

}  // namespace

absl::Status Opt(const OptFlags& flags) {
  if (flags.list) {
    for (const Pass& pass : AllPasses()) std::cout << pass.name << "\n";
    return absl::OkStatus();
  }
  if (flags.path.empty()) return absl::InvalidArgumentError("name a module, or - for stdin");
  std::vector<Pass> passes;
  for (const std::string& name : flags.passes) {
    HLOD_ASSIGN_OR_RETURN(const Pass pass, PassNamed(name));
    passes.push_back(pass);
  }
  HLOD_ASSIGN_OR_RETURN(const ModuleFile file, ReadModuleFile(flags.path));
  absl::StatusOr<Module> module = ModuleOfRequest(file.request, {});
  if (!module.ok()) return AboutFile(flags.path, module.status());

  PassManager manager({.verify = true});
  if (passes.empty()) HLOD_RETURN_IF_ERROR(RunPipeline(*module, manager));
  for (const Pass& pass : passes) HLOD_RETURN_IF_ERROR(manager.Run(pass, *module).status());
  std::cout << ToText(*module);
  if (flags.time) {
    for (const auto& [name, seconds] : manager.times()) {
      std::cerr << absl::StrFormat("%-28s %9.2f ms\n", name, 1e3 * seconds);
    }
  }
  return absl::OkStatus();
}

}  // namespace hlod::cli
