#include "server/target.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace hlod {

absl::StatusOr<const Target*> TargetNamed(absl::Span<const Target> targets, std::string_view name) {
  std::vector<std::string_view> names;
  for (const Target& target : targets) {
    if (target.name == name) return &target;
    names.push_back(target.name);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("unknown target \"", name, "\"; this daemon has ", absl::StrJoin(names, ", ")));
}

}  // namespace hlod
