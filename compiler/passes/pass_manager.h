#ifndef HLOD_COMPILER_PASSES_PASS_MANAGER_H_
#define HLOD_COMPILER_PASSES_PASS_MANAGER_H_

#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/base/cancellation.h"
#include "compiler/hlo/module.h"
#include "compiler/target/target_description.h"

namespace hlod {

// Runs passes one at a time, and times them.
class PassManager {
 public:
  struct Options {
    bool verify = false;  // After each pass that changed the module; a fault names the pass.
    std::function<void(std::string_view file_name, std::string_view text)> dump;  // Likewise.
    const CancelFlag* cancel = nullptr;
    std::function<void(std::string_view pass)> on_change;
  };

  // `target` must outlive it.
  PassManager(const TargetDescription& target, Options options)
      : target_(target), options_(std::move(options)) {}

  const TargetDescription& target() const { return target_; }

  // If it verifies, it also checks this from the end of the next pass on.
  void Require(Invariant invariant) { invariants_.push_back(invariant); }

  absl::StatusOr<bool> Run(const Pass& pass, Module& module) { return Run(pass, target_, module); }

  // For the pass of another target.
  absl::StatusOr<bool> Run(const Pass& pass, const TargetDescription& target, Module& module);

  // Each pass's name and total seconds, in the order of their first runs.
  const std::vector<std::pair<std::string_view, double>>& times() const { return times_; }

 private:
  absl::Status Check(const Module& module) const;

  const TargetDescription& target_;
  Options options_;
  std::vector<Invariant> invariants_;
  std::vector<std::pair<std::string_view, double>> times_;
  int dumps_ = 0;
};

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_PASS_MANAGER_H_
