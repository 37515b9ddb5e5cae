#include "compiler/memory/deep_copy.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace hlod {

absl::StatusOr<Instruction*> DeepCopy(Builder& builder, Instruction* value,
                                      const std::vector<bool>& chosen) {
  if (std::ssize(chosen) != value->shape.leaf_count()) {
    return absl::InvalidArgumentError(absl::StrCat("a selection of ", chosen.size(),
                                                   " leaves does not fit the shape ",
                                                   value->shape.ToString()));
  }
  if (std::ranges::count(chosen, true) == 0) return value;
  std::vector<Instruction*> leaves = builder.Leaves(value);
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (chosen[i]) leaves[i] = builder.Unary(Opcode::kCopy, leaves[i]);
  }
  return builder.FromLeaves(value->shape, leaves);
}

}  // namespace hlod
