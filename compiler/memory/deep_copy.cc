#include "compiler/memory/deep_copy.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "compiler/analysis/stage.h"
#include "compiler/rewrite/patterns.h"

namespace hlod {

namespace {

// Filling an array anew reads no memory.
Instruction* CopyOf(Instruction* array, Builder& builder) {
  const bool is_fill = IsLoopFusion(*array) && array->operands.empty() &&
                       AsSplat(array->called[0]->root()) != nullptr;
  return is_fill ? builder.Clone(*array, {}) : builder.Unary(Opcode::kCopy, array);
}

}  // namespace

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
    if (chosen[i]) leaves[i] = CopyOf(leaves[i], builder);
  }
  return builder.FromLeaves(value->shape, leaves);
}

}  // namespace hlod
