#ifndef HLOD_COMPILER_TARGET_PASS_H_
#define HLOD_COMPILER_TARGET_PASS_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/pass_tuning.h"

namespace hlod {

// A function that changes a module, and returns whether it did. It takes what it needs to know.
class PassFunction {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  constexpr PassFunction(absl::StatusOr<bool> (*run)(Module&)) : plain_(run) {}
  constexpr PassFunction(absl::StatusOr<bool> (*run)(Module&, const PassTuning&)) : tuned_(run) {}
  // NOLINTEND(google-explicit-constructor)

  absl::StatusOr<bool> operator()(Module& module, const PassTuning& tuning) const {
    return plain_ != nullptr ? plain_(module) : tuned_(module, tuning);
  }

 private:
  absl::StatusOr<bool> (*plain_)(Module&) = nullptr;
  absl::StatusOr<bool> (*tuned_)(Module&, const PassTuning&) = nullptr;
};

struct Pass {
  std::string_view name;
  PassFunction run;
};

}  // namespace hlod

#endif  // HLOD_COMPILER_TARGET_PASS_H_
