#include "compiler/target/pass.h"

#include "compiler/target/target_description.h"

namespace hlod {

absl::StatusOr<bool> PassFunction::operator()(Module& module,
                                              const TargetDescription& target) const {
  if (const Plain* run = std::get_if<Plain>(&run_)) return (*run)(module);
  if (const Tuned* run = std::get_if<Tuned>(&run_)) return (*run)(module, target.tuning);
  return std::get<Targeted>(run_)(module, target);
}

}  // namespace hlod
