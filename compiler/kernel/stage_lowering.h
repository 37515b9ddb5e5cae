// What a stage does at one position of its loops, on any target.

#ifndef HLOD_COMPILER_KERNEL_STAGE_LOWERING_H_
#define HLOD_COMPILER_KERNEL_STAGE_LOWERING_H_

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/analysis/stage.h"
#include "compiler/kernel/lowering.h"

namespace hlod::kernel {

// What a reduction's partial totals start from, in the type that they are held in.
std::optional<Literal> IdentityFor(const Instruction& reduction);

// Whether all of a stage's reductions may take their terms in any order and in several totals.
bool ReducesInAnyOrder(const Stage& stage);

// Whether a reduction or a scan adds up more floats than a plain accumulator should take.
bool IsLongSum(const Instruction& reduction, const Traits& traits);

// IndexAlgebra::For, for a loop that takes terms into one accumulator for each reduction. Those of
// floating-point sums are emptied after each block, if there are many.
void ForEachTerm(IndexAlgebra& algebra, int64_t count,
                 absl::Span<const Instruction* const> reductions,
                 absl::Span<const Accumulator> totals, absl::FunctionRef<void(const Index&)> body);

class StageLowering : public Lowering {
 public:
  StageLowering(absl::Span<Instruction* const> parameters, const Stage& stage,
                IndexAlgebra& algebra, absl::Status& status)
      : Lowering(algebra, status), parameters_(parameters), stage_(stage) {}

  const Stage& stage() const { return stage_; }

  // One for each parameter, then one for each output.
  void BindArrays(std::vector<Array> arrays);
  const Array& OutputArray(size_t output) const { return stored_[parameters_.size() + output]; }

  void Store(size_t output, IndexSpan at, const Element& value);

  // Computes and stores the outputs that have that many elements, each at the coordinates that its
  // sizes give.
  void StoreOutputs(int64_t elements, absl::FunctionRef<Indices(const Dims&)> coordinates);

  // These take coordinates in a concatenation's part, a dynamic-update-slice's update, and a
  // scatter's updates, whose window must be in bounds.
  void StorePart(int64_t part, Indices at);
  void StoreUpdate(Indices at);
  void ScatterUpdate(IndexSpan at);

  // Stores one element of each part, if those are real and neighbours in the concatenation.
  void StoreAllParts(IndexSpan at);

  // Merge, for totals of which either may have the earlier terms.
  Elements MergeInAnyOrder(const Instruction& reduction, Elements a, Elements b);

 private:
  absl::Span<Instruction* const> parameters_;
  const Stage& stage_;
  std::vector<Array> stored_;
};

}  // namespace hlod::kernel

#endif  // HLOD_COMPILER_KERNEL_STAGE_LOWERING_H_
