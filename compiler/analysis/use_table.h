#ifndef HLOD_COMPILER_ANALYSIS_USE_TABLE_H_
#define HLOD_COMPILER_ANALYSIS_USE_TABLE_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "compiler/hlo/module.h"

namespace hlod {

// The users of each instruction, in order and each once. Valid until the computation changes.
class UseTable {
 public:
  explicit UseTable(const Computation& computation);

  absl::Span<Instruction* const> UsersOf(const Instruction* value) const {
    return {users_.data() + starts_[value->id], counts_[value->id]};
  }

 private:
  std::vector<size_t> starts_;
  std::vector<size_t> counts_;
  std::vector<Instruction*> users_;
};

}  // namespace hlod

#endif  // HLOD_COMPILER_ANALYSIS_USE_TABLE_H_
