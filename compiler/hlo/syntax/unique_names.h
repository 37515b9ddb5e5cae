#ifndef HLOD_COMPILER_HLO_SYNTAX_UNIQUE_NAMES_H_
#define HLOD_COMPILER_HLO_SYNTAX_UNIQUE_NAMES_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "compiler/hlo/module.h"

namespace hlod {

// `name` with an underscore in place of each character that HLO text does not allow.
std::string ToIdentifier(std::string_view name);

// Distinct identifiers for some computations, for those that they call, and for their instructions.
// The first bearer of a name that is an identifier keeps it.
class UniqueNames {
 public:
  explicit UniqueNames(absl::Span<const Computation* const> computations);

  const std::string& Of(const Computation& computation) const {
    return names_.at(&computation).own;
  }

  // By Instruction::id.
  const std::vector<std::string>& OfInstructionsIn(const Computation& computation) const {
    return names_.at(&computation).instructions;
  }

 private:
  struct Names {
    std::string own;
    std::vector<std::string> instructions;
  };

  absl::flat_hash_map<const Computation*, Names> names_;
};

}  // namespace hlod

#endif  // HLOD_COMPILER_HLO_SYNTAX_UNIQUE_NAMES_H_
