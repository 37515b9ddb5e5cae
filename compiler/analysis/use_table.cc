#include "compiler/analysis/use_table.h"

#include <numeric>

namespace hlod {

UseTable::UseTable(const Computation& computation)
    : starts_(computation.size() + 1), counts_(computation.size()) {
  for (const Instruction* user : computation.instructions()) {
    for (const Instruction* operand : user->operands) ++starts_[operand->id + 1];
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  users_.resize(starts_.back());
  for (Instruction* user : computation.instructions()) {
    for (const Instruction* operand : user->operands) {
      size_t& count = counts_[operand->id];
      const size_t end = starts_[operand->id] + count;
      if (count > 0 && users_[end - 1] == user) continue;
      users_[end] = user;
      ++count;
    }
  }
}

}  // namespace hlod
