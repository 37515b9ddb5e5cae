#include <algorithm>
#include <iostream>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "compiler/base/status_macros.h"
#include "compiler/hlo/text/printer.h"
#include "compiler/passes/pipeline.h"
#include "server/base/file.h"
#include "server/builtin_targets.h"
#include "server/cli/commands.h"
#include "server/cli/module_file.h"
#include "server/workers/request_module.h"

namespace hlod::cli {
namespace {

struct TargetPass {
  const TargetDescription* target;
  Pass pass;
};

// Those of the first target come first, so a name means another's pass only if the first lacks it.
std::vector<TargetPass> PassesOf(absl::Span<const TargetDescription> targets) {
  std::vector<TargetPass> all;
  for (const TargetDescription& target : targets) {
    for (const Pass& pass : PassesFor(target)) {
      if (std::ranges::none_of(all, [&](const TargetPass& x) { return x.pass.name == pass.name; }))
        all.push_back({&target, pass});
    }
  }
  return all;
}

}  // namespace

absl::Status Opt(const OptFlags& flags) {
  HLOD_ASSIGN_OR_RETURN(const std::vector<TargetDescription> targets,
                        DescribeTargets(flags.target));
  const std::vector<TargetPass> known = PassesOf(targets);
  if (flags.list) {
    for (const TargetPass& each : known) std::cout << each.pass.name << "\n";
    return absl::OkStatus();
  }
  if (flags.path.empty()) return absl::InvalidArgumentError("name a module, or - for stdin");
  std::vector<TargetPass> passes;
  for (const std::string& name : flags.passes) {
    const auto found =
        std::ranges::find(known, name, [](const TargetPass& x) { return x.pass.name; });
    if (found == known.end()) {
      return absl::InvalidArgumentError(
          absl::StrCat("there is no pass \"", name, "\"; `hlod opt --list` names them"));
    }
    passes.push_back(*found);
  }
  HLOD_ASSIGN_OR_RETURN(const ModuleFile file, ReadModuleFile(flags.path));
  absl::StatusOr<Module> module = ModuleOfRequest(file.request, {});
  if (!module.ok()) return AboutFile(flags.path, module.status());

  PassManager manager(targets[0], {.verify = true});
  if (passes.empty()) HLOD_RETURN_IF_ERROR(RunPipeline(*module, manager));
  for (const auto& [target, pass] : passes)
    HLOD_RETURN_IF_ERROR(manager.Run(pass, *target, *module).status());
  std::cout << ToText(*module);
  if (flags.time) {
    for (const auto& [name, seconds] : manager.times()) {
      std::cerr << absl::StrFormat("%-28s %9.2f ms\n", name, 1e3 * seconds);
    }
  }
  return absl::OkStatus();
}

}  // namespace hlod::cli
