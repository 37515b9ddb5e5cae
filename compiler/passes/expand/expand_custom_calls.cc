#include "compiler/passes/expand/expand_custom_calls.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "compiler/hlo/annotations.h"
#include "compiler/hlo/custom_calls.h"
#include "compiler/passes/expand/expand_gamma.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

using Expanded = absl::StatusOr<Instruction*>;

absl::Status Malformed(const Instruction& call, std::string_view rule) {
  return absl::InvalidArgumentError(absl::StrCat(call.name, call.name.empty() ? "" : ": ",
                                                 "the custom call ",
                                                 call.attributes().custom_call_target, " ", rule));
}

bool TakesMatrices(const Instruction& call, int64_t operand_count) {
  if (call.operand_count() != operand_count) return false;
  const Shape& a = call.operand(0)->shape;
  return (IsFloat(a.type()) || IsComplex(a.type())) && a.rank() >= 2 &&
         std::ranges::all_of(DimSpan(a.dims()).last(2),
                             [](int64_t n) { return n < INT32_MAX / 2; });
}

int64_t RowsOf(const Shape& a) { return a.dim(a.rank() - 2); }

// One vector for each matrix.
Shape VectorsFor(const Shape& a, int64_t length) {
  return {a.type(), Join(DimSpan(a.dims()).first(a.rank() - 2), {length})};
}

Expanded Qr(const Instruction& call, Module& module, Builder& b) {
  if (!TakesMatrices(call, 1)) return Malformed(call, "takes one array of floating-point matrices");
  const Shape& a = call.operand(0)->shape;
  const Shape taus = VectorsFor(a, std::min(RowsOf(a), a.dims().back()));
  if (const Shape wanted = Shape::Tuple({a, taus}); call.shape != wanted) {
    return Malformed(call, "gives " + wanted.ToString());
  }
  if (a.element_count() == 0) return b.Tuple({call.operand(0), b.FullInt(taus, 0)});
  return matrix::ExpandQr(call, module, b);
}

Expanded HouseholderProduct(const Instruction& call, Module& module, Builder& b) {
  if (!TakesMatrices(call, 2)) return Malformed(call, "takes floating-point matrices, and taus");
  const Shape& a = call.operand(0)->shape;
  const Shape& taus = call.operand(1)->shape;
  if (call.shape != a || taus.rank() == 0 || taus != VectorsFor(a, taus.dims().back()) ||
      taus.dims().back() > a.dims().back() || a.dims().back() > RowsOf(a)) {
    return Malformed(call, "takes [..., m, n] and [..., k] with m >= n >= k, and gives the first");
  }
  if (a.element_count() == 0) return call.operand(0);
  return matrix::ExpandHouseholderProduct(call, module, b);
}

Expanded Eigh(const Instruction& call, Module& module, Builder& b) {
  if (!TakesMatrices(call, 1) ||
      RowsOf(call.operand(0)->shape) != call.operand(0)->shape.dims().back()) {
    return Malformed(call, "takes one array of square floating-point matrices");
  }
  const Shape& a = call.operand(0)->shape;
  const Shape values = VectorsFor(a, RowsOf(a)).WithType(RealTypeOf(a.type()));
  if (const Shape wanted = Shape::Tuple({a, values}); call.shape != wanted) {
    return Malformed(call, "gives " + wanted.ToString());
  }
  const std::vector<std::string_view> fields = absl::StrSplit(call.attributes().config, ',');
  matrix::EighOptions options;
  if (fields.size() != 4 || !absl::SimpleAtob(fields[0], &options.lower) ||
      !absl::SimpleAtob(fields[1], &options.sorts) ||
      !absl::SimpleAtoi(fields[2], &options.max_sweeps)) {
    return Malformed(call, "needs a backend_config such as \"1,1,100,1e-6\"");
  }
  if (a.element_count() == 0) return b.Tuple({call.operand(0), b.FullInt(values, 0)});
  return matrix::ExpandEigh(call, options, module, b);
}

// Side effects keep their order, so no other comes between the two halves.
Expanded Callback(const Instruction& call, Module& /*module*/, Builder& b) {
  int64_t number = 0;
  if (!absl::SimpleAtoi(call.attributes().config, &number)) {
    return Malformed(call, "needs a number as its backend_config");
  }
  Instruction::List arrays = {b.Int(ElementType::kS64, number)};
  Instruction::List tokens;
  for (Instruction* operand : call.operands) {
    for (Instruction* leaf : b.Leaves(operand)) {
      (leaf->shape.is_token() ? tokens : arrays).push_back(leaf);
    }
  }
  Instruction* token = b.Add(Opcode::kAfterAll, Shape::Token(), tokens);
  token = b.Add(Opcode::kOutfeed, Shape::Token(), {b.Tuple(arrays), token});

  const std::vector<Shape> leaves = call.shape.Leaves();
  std::vector<Shape> answered = leaves;
  std::erase_if(answered, [](const Shape& leaf) { return leaf.is_token(); });
  Instruction* answer = nullptr;
  if (!answered.empty()) {
    const Shape shape = Shape::Tuple({Shape::Tuple(answered), Shape::Token()});
    Instruction* infeed = b.Add(Opcode::kInfeed, shape, {token});
    answer = b.GetTupleElement(infeed, 0);
    token = b.GetTupleElement(infeed, 1);
  }
  Instruction::List results;
  for (int64_t next = 0; const Shape& leaf : leaves) {
    results.push_back(leaf.is_token() ? token : b.GetTupleElement(answer, next++));
  }
  return b.FromLeaves(call.shape, results);
}

// Every array is row-major, so a routine that wants another order gets a transpose. That is
// reshaped back, which moves nothing, so that the routine still sees the sizes that it expects:
//
//   call(x: f32[2,3]{0,1}) => call(reshape(transpose(x): f32[3,2]): f32[2,3])
Instruction* LayOutCall(const Instruction& call, Builder& b) {
  if (call.attributes().layouts.empty() || call.attributes().is_laid_out) return nullptr;
  auto layout = call.attributes().layouts.begin();
  auto next_order = [&] {
    const Dims& minor_to_major = *layout++;
    return Dims(minor_to_major.rbegin(), minor_to_major.rend());
  };
  Instruction laid_out = call;
  laid_out.mutable_attributes().is_laid_out = true;
  for (Instruction*& operand : laid_out.operands) {
    std::vector<Instruction*> leaves = b.Leaves(operand);
    for (Instruction*& leaf : leaves)
      leaf = b.Reshape(b.Transpose(leaf, next_order()), leaf->shape.dims());
    operand = b.FromLeaves(operand->shape, leaves);
  }
  std::vector<Instruction*> results = b.Leaves(b.Add(std::move(laid_out)));
  for (Instruction*& leaf : results) {
    const Dims order = next_order();
    leaf = b.Transpose(b.Reshape(leaf, Pick(leaf->shape.dims(), order)), InversePermutation(order));
  }
  return b.FromLeaves(call.shape, results);
}

Expanded Zeros(const Instruction& call, Module& /*module*/, Builder& b) {
  if (!IsAllocation(call)) return Malformed(call, "takes nothing and gives one array");
  return b.FullInt(call.shape, 0);
}

// In f64 it stays the foreign function of jaxlib, which is more accurate than a formula in f64.
template <Term (*kFunction)(Term)>
Expanded OfNarrowFloats(const Instruction& call, Module& /*module*/, Builder& b) {
  if (call.operand_count() != 1 || call.shape != call.operand(0)->shape || !call.shape.is_array() ||
      !IsFloat(call.type())) {
    return Malformed(call, "takes one array of floats and gives another like it");
  }
  if (call.type() == ElementType::kF64) return LayOutCall(call, b);
  return kFunction({&b, call.operand(0)}).value;
}

struct Expansion {
  std::string_view target;
  Expanded (*expand)(const Instruction& call, Module& module, Builder& b);
};

constexpr Expansion kExpansions[] = {
    {kAllocateBuffer, Zeros},
    {"Eigh", Eigh},
    {"ProductOfElementaryHouseholderReflectors", HouseholderProduct},
    {"Qr", Qr},
    {"cpu_digamma_ffi", OfNarrowFloats<NarrowDigamma>},
    {"cpu_lgamma_ffi", OfNarrowFloats<NarrowLogGamma>},
    {"hlod.callback", Callback},
};

Expanded Expand(const Instruction& call, Module& module, Builder& b) {
  const auto* found =
      std::ranges::find(kExpansions, call.attributes().custom_call_target, &Expansion::target);
  if (found != std::end(kExpansions)) return found->expand(call, module, b);
  return IsAnnotation(call) ? nullptr : LayOutCall(call, b);
}

}  // namespace

absl::StatusOr<bool> ExpandCustomCalls(Module& module) {
  absl::Status status;
  const bool changed =
      RewriteEach(module, Opcode::kCustomCall, [&](Instruction& call, Rewriter& b) {
        const Expanded expanded = Expand(call, module, b);
        status.Update(expanded.status());
        return expanded.value_or(nullptr);
      });
  if (!status.ok()) return status;
  return changed;
}

}  // namespace hlod
