// The operations that take sizes as operands. HLO needs them when it compiles, so they must be
// constants, or follow from constants and from the sizes of arrays.

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "compiler/base/status_macros.h"
#include "compiler/hlo/shape_bounds.h"
#include "compiler/hlo/verify/shape_inference.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/stablehlo/translate/rules.h"
#include "compiler/stablehlo/translate/translator.h"

namespace hlod::stablehlo {
namespace {

using enum Opcode;

constexpr int64_t kMaxElements = int64_t{2} * Shape::kMaxRank;
constexpr int kMaxSteps = 4096;

bool IsArithmeticOnSizes(const Instruction& x) {
  const bool is_known = IsElementwise(x.opcode) || x.opcode == kConstant || x.opcode == kReshape ||
                        x.opcode == kConcatenate || x.opcode == kSlice || x.opcode == kBroadcast ||
                        x.opcode == kGetDimensionSize;
  if (!is_known || !x.called.empty() || !x.shape.is_array() ||
      x.shape.element_count() > kMaxElements)
    return false;
  const absl::StatusOr<Shape> inferred = InferShape(x, {});
  return inferred.ok() && *inferred == x.shape;
}

std::optional<Literal> Evaluate(const Instruction* root) {
  absl::flat_hash_map<const Instruction*, Literal> known;
  std::vector<const Instruction*> pending = {root};
  for (int steps = 0; !pending.empty(); ++steps) {
    const Instruction* x = pending.back();
    if (steps > kMaxSteps || x->operand_count() > kMaxElements || !IsArithmeticOnSizes(*x))
      return std::nullopt;
    if (x->opcode == kGetDimensionSize) {
      if (!x->operand(0)->shape.is_static()) return std::nullopt;
      known[x] = Literal::FromInt(x->type(), x->operand(0)->shape.dim(x->dimensions[0]));
      pending.pop_back();
      continue;
    }
    std::vector<Literal> operands;
    for (const Instruction* operand : x->operands) {
      if (const auto found = known.find(operand); found != known.end()) {
        operands.push_back(found->second);
      } else {
        pending.push_back(operand);
      }
    }
    if (pending.back() != x) continue;
    absl::StatusOr<Literal> value = InterpretInstruction(*x, operands);
    if (!value.ok()) return std::nullopt;
    known[x] = *std::move(value);
    pending.pop_back();
  }
  return known.at(root);
}

// Takes the last operand away, and gives its `count` integers.
absl::StatusOr<Dims> TakeSizes(Site& site, int64_t count) {
  const Instruction* sizes = site.operands.back();
  site.operands.pop_back();
  if (!IsInteger(sizes->type()) || sizes->shape.element_count() != count) {
    return absl::InvalidArgumentError(
        absl::StrCat("operand ", site.operands.size(), " must be ", count, " integers"));
  }
  const std::optional<Literal> value = Evaluate(sizes);
  if (!value) return SymbolicSizes("it");
  Dims numbers(count);
  for (int64_t i = 0; i < count; ++i) numbers[i] = value->GetInt(i);
  return numbers;
}

// The result's shape, which the last of `count` operands gives too.
absl::StatusOr<Shape> TakeShape(Site& site, size_t count) {
  HLOD_RETURN_IF_ERROR(site.RequireArrays(count));
  const Shape declared = site.ResultShape();
  if (!declared.is_array()) return absl::InvalidArgumentError("it gives one tensor");
  if (declared.is_static()) return declared;
  HLOD_ASSIGN_OR_RETURN(const Dims sizes, TakeSizes(site, declared.rank()));
  HLOD_RETURN_IF_ERROR(CheckArrayBounds(declared.type(), sizes));
  return Shape(declared.type(), sizes);
}

Translated DynamicIota(Site& site, Opcode /*opcode*/) {
  HLOD_ASSIGN_OR_RETURN(Shape shape, TakeShape(site, 1));
  return Values{site.builder.Iota(std::move(shape), site.Int("iota_dimension"))};
}

Translated DynamicBroadcast(Site& site, Opcode /*opcode*/) {
  HLOD_ASSIGN_OR_RETURN(const Shape shape, TakeShape(site, 2));
  HLOD_ASSIGN_OR_RETURN(
      Instruction* const result,
      BroadcastInDim(site.operands[0], shape, site.Ints("broadcast_dimensions"), site.builder));
  return Values{result};
}

// With bounds on all its sizes, HLO takes them at run time.
Translated DynamicReshape(Site& site, Opcode opcode) {
  HLOD_RETURN_IF_ERROR(site.RequireArrays(2));
  Builder& b = site.builder;
  if (site.HasSymbolicResult() || site.ResultShape().is_static()) {
    HLOD_ASSIGN_OR_RETURN(Shape shape, TakeShape(site, 2));
    return Values{b.Add(kReshape, std::move(shape), {site.operands[0]})};
  }
  Instruction* sizes = b.Convert(site.operands[1], ElementType::kS32);
  site.operands.pop_back();
  const int64_t rank = site.ResultShape().rank();
  if (sizes->shape.dims() != Dims{rank})
    return absl::InvalidArgumentError("it needs a size for each dimension");
  for (int64_t i = 0; i < rank; ++i)
    site.operands.push_back(b.Reshape(b.Slice(sizes, {{i, i + 1, 1}}), {}));
  return Finish(site, Draft(site, opcode));
}

Translated DynamicPad(Site& site, Opcode /*opcode*/) {
  HLOD_RETURN_IF_ERROR(site.RequireArrays(5));
  const int64_t rank = site.operands[0]->shape.rank();
  HLOD_ASSIGN_OR_RETURN(const Dims interior, TakeSizes(site, rank));
  HLOD_ASSIGN_OR_RETURN(const Dims high, TakeSizes(site, rank));
  HLOD_ASSIGN_OR_RETURN(const Dims low, TakeSizes(site, rank));
  return Pad(site, low, high, interior);
}

// With steps of one and a result of known sizes, the start need not be known.
Translated RealDynamicSlice(Site& site, Opcode /*opcode*/) {
  HLOD_RETURN_IF_ERROR(site.RequireArrays(4));
  const int64_t rank = site.operands[0]->shape.rank();
  HLOD_ASSIGN_OR_RETURN(const Dims strides, TakeSizes(site, rank));
  Instruction* start = site.operands[1];
  const Shape shape = site.ResultShape();
  if (shape.is_array() && shape.is_static() && strides == Dims(rank, 1) &&
      start->shape.dims() == Dims{rank}) {
    Builder& b = site.builder;
    Values starts;
    for (int64_t i = 0; i < rank; ++i)
      starts.push_back(b.Reshape(b.Slice(start, {{i, i + 1, 1}}), {}));
    return Values{b.DynamicSlice(site.operands[0], starts, shape.dims())};
  }
  HLOD_ASSIGN_OR_RETURN(const Dims limits, TakeSizes(site, rank));
  HLOD_ASSIGN_OR_RETURN(const Dims starts, TakeSizes(site, rank));
  return Slice(site, starts, limits, strides);
}

Translated DynamicGather(Site& site, Opcode /*opcode*/) {
  HLOD_RETURN_IF_ERROR(site.RequireArrays(3));
  HLOD_ASSIGN_OR_RETURN(Dims sizes, TakeSizes(site, site.operands[0]->shape.rank()));
  return Gather(site, std::move(sizes));
}

Translated DynamicConvolution(Site& site, Opcode /*opcode*/) {
  HLOD_RETURN_IF_ERROR(site.RequireArrays(3));
  site.Find("padding");  // The first version has it too, and the operand overrides it.
  HLOD_ASSIGN_OR_RETURN(const Dims padding,
                        TakeSizes(site, 2 * (site.operands[0]->shape.rank() - 2)));
  return Convolution(site, padding);
}

constexpr Rule kRules[] = {{"stablehlo.dynamic_broadcast_in_dim", DynamicBroadcast},
                           {"stablehlo.dynamic_conv", DynamicConvolution},
                           {"stablehlo.dynamic_gather", DynamicGather},
                           {"stablehlo.dynamic_iota", DynamicIota},
                           {"stablehlo.dynamic_pad", DynamicPad},
                           {"stablehlo.dynamic_reshape", DynamicReshape, kDynamicReshape},
                           {"stablehlo.real_dynamic_slice", RealDynamicSlice}};

}  // namespace

absl::Span<const Rule> DynamicRules() { return kRules; }

}  // namespace hlod::stablehlo
