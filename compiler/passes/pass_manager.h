#ifndef HLOD_COMPILER_PASSES_PASS_MANAGER_H_
#define HLOD_COMPILER_PASSES_PASS_MANAGER_H_

#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/base/cancellation.h"
#include "compiler/hlo/module.h"
#include "compiler/target/pass.h"

namespace hlod {

// Runs passes one at a time, and times them.
class PassManager {
 public:
  struct Options {
    bool verify = false;  // After each pass that changed the module; a fault names the pass.
    std::function<void(std::string_view file_name, std::string_view text)> dump;  // Likewise.
    const CancelFlag* cancel = nullptr;
    std::function<void(std::string_view pass)> on_change;
    PassTuning tuning;
  };

  explicit PassManager(Options options) : options_(std::move(options)) {}

  absl::StatusOr<bool> Run(const Pass& pass, Module& module);

  // Each pass's name and total seconds, in the order of their first runs.
  const std::vector<std::pair<std::string_view, double>>& times() const { return times_; }

 private:
  Options options_;
  std::vector<std::pair<std::string_view, double>> times_;
  int dumps_ = 0;
};

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_PASS_MANAGER_H_
