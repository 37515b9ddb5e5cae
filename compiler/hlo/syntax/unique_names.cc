#include "compiler/hlo/syntax/unique_names.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace hlod {
namespace {

// Hands out names in two rounds, so that an invented name never displaces a given one.
class NamePool {
 public:
  // `slot` must stay in place until Finish.
  void Request(std::string_view name, std::string_view fallback, std::string& slot) {
    slot = ToIdentifier(name.empty() ? fallback : name);
    if (slot != name || !taken_.insert(slot).second) unnamed_.push_back(&slot);
  }

  void Finish() {
    int64_t suffix = 0;
    for (std::string* slot : unnamed_) {
      const std::string stem = std::move(*slot);
      do {
        *slot = absl::StrCat(stem, ".", ++suffix);
      } while (!taken_.insert(*slot).second);
    }
  }

 private:
  absl::flat_hash_set<std::string_view> taken_;
  std::vector<std::string*> unnamed_;
};

}  // namespace

std::string ToIdentifier(std::string_view name) {
  std::string identifier(name);
  for (char& c : identifier) {
    if (!absl::ascii_isalnum(c) && c != '.' && c != '-') c = '_';
  }
  if (identifier.empty() || !(absl::ascii_isalpha(identifier[0]) || identifier[0] == '_')) {
    identifier.insert(0, "_");
  }
  return identifier;
}

UniqueNames::UniqueNames(absl::Span<const Computation* const> computations) {
  std::vector<const Computation*> named;
  auto include = [&](const Computation* computation) {
    if (names_.try_emplace(computation).second) named.push_back(computation);
  };
  for (const Computation* computation : computations) {
    include(computation);
    for (const Instruction* instruction : computation->instructions()) {
      for (const Computation* callee : instruction->called) include(callee);
    }
  }

  NamePool computation_pool;
  for (const Computation* computation : named) {
    computation_pool.Request(computation->name(), "computation", names_.at(computation).own);
  }
  computation_pool.Finish();

  NamePool instruction_pool;
  for (const Computation* computation : computations) {
    std::vector<std::string>& names = names_.at(computation).instructions;
    names.resize(computation->size());
    for (const Instruction* each : computation->instructions()) {
      instruction_pool.Request(each->name, NameOf(each->opcode), names[each->id]);
    }
  }
  instruction_pool.Finish();
}

}  // namespace hlod
