#include "compiler/passes/pass_manager.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/str_cat.h"
#include "compiler/base/status_macros.h"
#include "compiler/hlo/text/printer.h"
#include "compiler/hlo/verify/verifier.h"

namespace hlod {

absl::Status PassManager::Check(const Module& module) const {
  HLOD_RETURN_IF_ERROR(Verify(module));
  for (const Invariant invariant : invariants_) HLOD_RETURN_IF_ERROR(invariant(module, target_));
  return absl::OkStatus();
}

absl::StatusOr<bool> PassManager::Run(const Pass& pass, const TargetDescription& target,
                                      Module& module) {
  HLOD_RETURN_IF_ERROR(CheckCancelled(options_.cancel));
  const auto start = std::chrono::steady_clock::now();
  HLOD_ASSIGN_OR_RETURN(const bool changed, pass.run(module, target));
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  auto entry = std::ranges::find(times_, pass.name, &std::pair<std::string_view, double>::first);
  if (entry == times_.end()) entry = times_.insert(entry, {pass.name, 0});
  entry->second += elapsed.count();

  if (changed && options_.on_change) options_.on_change(pass.name);
  if (changed && options_.dump) {
    options_.dump(absl::StrCat(absl::Dec(++dumps_, absl::kZeroPad3), "-", pass.name, ".hlo"),
                  ToText(module));
  }
  if (options_.verify && (changed || pass.establishes != nullptr)) {
    if (const absl::Status status = Check(module); !status.ok()) {
      return absl::InternalError(
          absl::StrCat("pass ", pass.name, " broke the module: ", status.message()));
    }
  }
  return changed;
}

}  // namespace hlod
