#ifndef HLOD_COMPILER_TARGET_PASS_H_
#define HLOD_COMPILER_TARGET_PASS_H_

#include <string_view>
#include <variant>

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/pass_tuning.h"

namespace hlod {

struct TargetDescription;

// A function that changes a module, and returns whether it did. It takes what it needs to know:
// nothing, the thresholds, or all of the target's description.
class PassFunction {
 public:
  using Plain = absl::StatusOr<bool> (*)(Module&);
  using Tuned = absl::StatusOr<bool> (*)(Module&, const PassTuning&);
  using Targeted = absl::StatusOr<bool> (*)(Module&, const TargetDescription&);

  // NOLINTBEGIN(google-explicit-constructor)
  constexpr PassFunction(Plain run) : run_(run) {}
  constexpr PassFunction(Tuned run) : run_(run) {}
  constexpr PassFunction(Targeted run) : run_(run) {}
  // NOLINTEND(google-explicit-constructor)

  absl::StatusOr<bool> operator()(Module& module, const TargetDescription& target) const;

 private:
  std::variant<Plain, Tuned, Targeted> run_;
};

// A property of the lowered form that backends rely on. Its error says where it does not hold.
using Invariant = absl::Status (*)(const Module&, const TargetDescription&);

struct Pass {
  std::string_view name;
  PassFunction run;

  // In the pipeline, this holds once the pass has run, and every later pass must keep it.
  Invariant establishes = nullptr;
};

}  // namespace hlod

#endif  // HLOD_COMPILER_TARGET_PASS_H_
