#include "server/programs/target.h"

#include <algorithm>
#include <iterator>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace hlod {

absl::StatusOr<const Target*> Targets::Named(std::string_view name) const {
  const auto found = std::ranges::find(on_host_, name, &Target::name);
  if (found != on_host_.end()) return &*found;
  std::vector<std::string_view> names;
  for (const Target& target : All()) {
    if (target.name == name) return &target;
    names.push_back(target.name);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("unknown target \"", name, "\"; this daemon has ", absl::StrJoin(names, ", ")));
}

absl::Span<const Target> Targets::All() const {
  std::call_once(once_, [this] {
    all_ = on_host_;
    std::ranges::move(find_gpus_(), std::back_inserter(all_));
  });
  return all_;
}

}  // namespace hlod
