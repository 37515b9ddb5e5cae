#include "compiler/passes/expand/pad_dynamic_dimensions.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "compiler/base/status_macros.h"
#include "compiler/hlo/annotations.h"
#include "compiler/passes/expand/dynamic_operations.h"
#include "compiler/passes/expand/inline_calls.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

using enum Opcode;

constexpr ElementType kS32 = ElementType::kS32;

bool ConcernsSizes(const Instruction& instruction) {
  return instruction.opcode == kGetDimensionSize || instruction.opcode == kSetDimensionSize ||
         instruction.opcode == kDynamicReshape;
}

bool HasDynamicDimensions(const Computation* computation) {
  return std::ranges::any_of(computation->instructions(), [](const Instruction* each) {
    return !each->shape.is_static() || ConcernsSizes(*each);
  });
}

RealSizes SizesOfLeaf(const Padded& padded, int64_t leaf, const Shape& shape) {
  return padded.sizes.empty() ? RealSizes(shape.rank()) : padded.sizes[leaf];
}

// `shape`, with each dimension dynamic that is so there or in `padded`.
Shape WithDimensionsOf(const Shape& shape, const Padded& padded, int64_t first_leaf = 0) {
  if (padded.sizes.empty()) return shape;
  if (shape.is_tuple()) {
    std::vector<Shape> elements;
    for (int64_t i = 0; i < std::ssize(shape.elements()); ++i) {
      elements.push_back(
          WithDimensionsOf(shape.element(i), padded, first_leaf + shape.first_leaf_of(i)));
    }
    return Shape::Tuple(std::move(elements));
  }
  Shape result = shape;
  for (int64_t dim = 0; dim < shape.rank(); ++dim) {
    if (padded.sizes[first_leaf][dim] != nullptr) result.set_dynamic(dim, true);
  }
  return result;
}

// The sizes of the dynamic dimensions of `shape`, one after another.
absl::StatusOr<Instruction::List> ListSizes(const Padded& padded, const Shape& shape, Builder& b) {
  Instruction::List list;
  const std::vector<Shape> leaves = shape.Leaves();
  for (int64_t leaf = 0; leaf < std::ssize(leaves); ++leaf) {
    const RealSizes sizes = SizesOfLeaf(padded, leaf, leaves[leaf]);
    for (int64_t dim = 0; dim < leaves[leaf].rank(); ++dim) {
      if (leaves[leaf].is_dynamic(dim)) {
        list.push_back(SizeOrBound(b, sizes[dim], leaves[leaf].dim(dim)));
      } else if (sizes[dim] != nullptr) {
        return absl::InvalidArgumentError(absl::StrCat(b.computation().name(), " gives ",
                                                       leaves[leaf].ToString(), ", but dimension ",
                                                       dim, " of that is dynamic"));
      }
    }
  }
  return list;
}

// A value of a dynamic shape enters and leaves a loop or a branch as (value, size, size, ...).
absl::StatusOr<Instruction*> Pack(const Padded& padded, const Shape& shape, Builder& b) {
  HLOD_ASSIGN_OR_RETURN(Instruction::List parts, ListSizes(padded, shape, b));
  if (parts.empty()) return padded.value;
  parts.insert(parts.begin(), padded.value);
  return b.Tuple(parts);
}

Shape PackedShape(const Shape& shape) {
  if (shape.is_static()) return shape;
  std::vector<Shape> parts = {WithoutDynamicDimensions(shape)};
  for (const Shape& leaf : shape.Leaves()) {
    for (int64_t dim = 0; dim < leaf.rank(); ++dim) {
      if (leaf.is_dynamic(dim)) parts.push_back(Shape::Scalar(kS32));
    }
  }
  return Shape::Tuple(std::move(parts));
}

Padded Unpack(Instruction* packed, const Shape& shape, Builder& b) {
  if (shape.is_static()) return Padded::Of(packed);
  Padded padded = {b.GetTupleElement(packed, 0)};
  int64_t part = 1;
  for (const Shape& leaf : shape.Leaves()) {
    RealSizes& sizes = padded.sizes.emplace_back(leaf.rank());
    for (int64_t dim = 0; dim < leaf.rank(); ++dim) {
      if (leaf.is_dynamic(dim)) sizes[dim] = b.GetTupleElement(packed, part++);
    }
  }
  return padded;
}

// Rewrites callers before their callees, which learn from them what their edges look like.
class ModulePadder {
 public:
  explicit ModulePadder(Module& module) : module_(module) {}

  absl::Status Run() {
    for (const Instruction* parameter : module_.entry()->Parameters()) {
      first_size_parameter_.push_back(size_parameters_);
      size_parameters_ += std::ranges::count(parameter->shape.Leaves(), false, &Shape::is_static);
    }
    // Reducers and comparators go first: a sort copies its comparator, which must be static by
    // then.
    const std::vector<Computation*> order = module_.PostOrder();
    for (const Computation* caller : order) {
      for (const Instruction* each : caller->instructions()) {
        if (each->opcode != kWhile && each->opcode != kConditional) continue;
        for (const Computation* callee : each->called) edges_[callee];
      }
    }
    for (Computation* computation : order) {
      if (computation == module_.entry() || edges_.contains(computation)) continue;
      HLOD_RETURN_IF_ERROR(PadWithCallees(*computation));
    }
    return PadWithCallees(*module_.entry());
  }

 private:
  struct Edges {
    Shape parameter;
    Shape result;
  };

  absl::Status PadWithCallees(Computation& first) {
    pending_ = {&first};
    while (!pending_.empty()) {
      Computation* computation = pending_.back();
      pending_.pop_back();
      HLOD_RETURN_IF_ERROR(Pad(*computation));
    }
    return absl::OkStatus();
  }

  absl::Status Pad(Computation& computation) {
    const bool is_entry = &computation == module_.entry();
    const int32_t root = computation.root()->id;
    const auto edges = edges_.find(&computation);
    const Shape result = edges != edges_.end() ? edges->second.result
                         : is_entry ? computation.root()->shape
                                    : WithoutDynamicDimensions(computation.root()->shape);
    std::vector<std::vector<int32_t>> operand_ids;
    for (const Instruction* each : computation.instructions()) {
      std::vector<int32_t>& ids = operand_ids.emplace_back();
      for (const Instruction* operand : each->operands) ids.push_back(operand->id);
    }
    std::vector<Padded> values;
    absl::Status status;
    Rewrite(computation, [&](Instruction& each, Rewriter& b) -> Instruction* {
      if (!status.ok()) return nullptr;
      absl::StatusOr<Padded> padded;
      if (each.opcode == kGetTupleElement) {
        padded = Element(each, values[operand_ids[each.id][0]], b);
      } else {
        std::vector<Padded> operands;
        for (const int32_t id : operand_ids[each.id]) operands.push_back(values[id]);
        padded = PadInstruction(each, operands, b);
      }
      status = padded.status();
      return padded.ok() ? values.emplace_back(*std::move(padded)).value : nullptr;
    });
    HLOD_RETURN_IF_ERROR(status);
    Builder b(computation);
    HLOD_ASSIGN_OR_RETURN(Instruction * packed, is_entry ? EntryResult(values[root], result, b)
                                                         : Pack(values[root], result, b));
    computation.set_root(packed);
    return absl::OkStatus();
  }

  static Padded Element(const Instruction& x, const Padded& tuple, Builder& b) {
    Instruction* element = b.Clone(x, x.operands, WithoutDynamicDimensions(x.shape));
    if (tuple.sizes.empty()) return Padded::Of(element);
    const auto first = tuple.sizes.begin() + tuple.value->shape.first_leaf_of(x.number);
    return Padded::Of(element, {first, first + x.shape.leaf_count()});
  }

  absl::StatusOr<Padded> PadInstruction(const Instruction& x, absl::Span<const Padded> operands,
                                        Builder& b) {
    const bool is_static =
        std::ranges::all_of(operands, [](const Padded& each) { return each.sizes.empty(); });
    auto unchanged = [&] { return b.Clone(x, x.operands, WithoutDynamicDimensions(x.shape)); };
    switch (x.opcode) {
      case kParameter:
        return Parameter(x, b);
      case kWhile:
        return While(x, operands[0], b);
      case kConditional:
        return Conditional(x, operands, b);
      case kConstant:
        return Padded::Of(x.shape.is_static() ? unchanged() : StaticConstant(x, b));
      case kAddDependency:
        return Padded::Of(unchanged(), operands[0].sizes);
      case kInfeed:
        if (x.shape.is_static()) break;
        return absl::UnimplementedError(
            absl::StrCat(x.name, ": infeed does not support a dynamic dimension"));
      case kCustomCall:
        if (!IsAnnotation(x)) break;
        [[fallthrough]];
      case kAllGather:
      case kAllReduce:
      case kAllToAll:
      case kCollectiveBroadcast:
      case kCollectivePermute:
      case kCopy:
      case kDomain:
      case kOptBarrier:
      case kReduceScatter:
      case kTuple: {
        // The leaves of these are those of their operands.
        std::vector<RealSizes> sizes;
        for (const Padded& each : is_static ? operands.first(0) : operands) {
          const std::vector<Shape> leaves = each.value->shape.Leaves();
          for (int64_t i = 0; i < std::ssize(leaves); ++i) {
            sizes.push_back(SizesOfLeaf(each, i, leaves[i]));
          }
        }
        return Padded::Of(unchanged(), std::move(sizes));
      }
      default:
        break;
    }
    if (is_static && !ConcernsSizes(x)) return Padded::Of(unchanged());
    return ApplyToPadded(x, operands, b, module_);
  }

  static Instruction* StaticConstant(const Instruction& x, Builder& b) {
    std::vector<Instruction*> leaves;
    for (const Literal& leaf : x.literal().Leaves()) {
      const Shape& shape = leaf.shape();
      leaves.push_back(
          b.Constant(shape.is_static() ? leaf : leaf.Reshaped(WithoutDynamicDimensions(shape))));
    }
    return b.FromLeaves(x.shape, leaves);
  }

  Padded Parameter(const Instruction& x, Builder& b) const {
    if (const auto edges = edges_.find(&b.computation()); edges != edges_.end()) {
      const Shape& shape = edges->second.parameter;
      return Unpack(b.Clone(x, {}, PackedShape(shape)), shape, b);
    }
    Padded padded = {b.Clone(x, {}, WithoutDynamicDimensions(x.shape))};
    if (&b.computation() != module_.entry() || x.shape.is_static()) return padded;
    int64_t number = std::ssize(first_size_parameter_) + first_size_parameter_[x.number];
    for (const Shape& leaf : x.shape.Leaves()) {
      RealSizes& sizes = padded.sizes.emplace_back(leaf.rank());
      if (leaf.is_static()) continue;
      Instruction* all = b.Parameter(number++, Shape(kS32, {leaf.rank()}));
      for (int64_t dim = 0; dim < leaf.rank(); ++dim) {
        if (!leaf.is_dynamic(dim)) continue;
        Instruction* size = b.Reshape(b.SliceInDim(all, 0, {dim, dim + 1, 1}), {});
        sizes[dim] = ClampSize(b, size, leaf.dim(dim));
      }
    }
    return padded;
  }

  static absl::StatusOr<Instruction*> EntryResult(const Padded& padded, const Shape& shape,
                                                  Builder& b) {
    HLOD_ASSIGN_OR_RETURN(const Instruction::List listed, ListSizes(padded, shape, b));
    if (listed.empty()) return padded.value;
    Instruction::List parts = {padded.value};
    const auto* next = listed.begin();
    for (const Shape& leaf : shape.Leaves()) {
      if (leaf.is_static()) continue;
      Instruction::List sizes;
      for (int64_t dim = 0; dim < leaf.rank(); ++dim) {
        Instruction* size = leaf.is_dynamic(dim) ? *next++ : b.Int(kS32, leaf.dim(dim));
        sizes.push_back(b.Reshape(size, {1}));
      }
      parts.push_back(b.Concatenate(sizes, 0));
    }
    return b.Tuple(parts);
  }

  void Expect(Computation* callee, Shape parameter, Shape result) {
    edges_[callee] = {std::move(parameter), std::move(result)};
    pending_.push_back(callee);
  }

  absl::StatusOr<Padded> While(const Instruction& x, const Padded& initial, Builder& b) {
    const Shape state = WithDimensionsOf(x.shape, initial);
    Expect(x.called[0], state, state);
    Expect(x.called[1], state, Shape::Scalar(ElementType::kPred));
    HLOD_ASSIGN_OR_RETURN(Instruction * packed, Pack(initial, state, b));
    return Unpack(b.Clone(x, {packed}, packed->shape), state, b);
  }

  absl::StatusOr<Padded> Conditional(const Instruction& x, absl::Span<const Padded> operands,
                                     Builder& b) {
    Instruction::List arguments = {x.operand(0)};
    for (size_t i = 0; i < x.called.size(); ++i) {
      const Padded& argument = operands[i + 1];
      const Shape shape = WithDimensionsOf(argument.value->shape, argument);
      Expect(x.called[i], shape, x.shape);
      HLOD_ASSIGN_OR_RETURN(arguments.emplace_back(), Pack(argument, shape, b));
    }
    return Unpack(b.Clone(x, arguments, PackedShape(x.shape)), x.shape, b);
  }

  Module& module_;
  absl::flat_hash_map<const Computation*, Edges> edges_;  // Of loops and branches.
  std::vector<Computation*> pending_;
  int64_t size_parameters_ = 0;
  std::vector<int64_t> first_size_parameter_;  // By entry parameter, counting from the first extra.
};

}  // namespace

absl::StatusOr<bool> PadDynamicDimensions(Module& module) {
  if (std::ranges::none_of(module.PostOrder(), HasDynamicDimensions)) return false;
  HLOD_RETURN_IF_ERROR(InlineCalls(module).status());
  HLOD_RETURN_IF_ERROR(ModulePadder(module).Run());
  return true;
}

}  // namespace hlod
