#include "compiler/passes/canonicalize/canonicalize_sorts.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "compiler/analysis/library_calls.h"
#include "compiler/analysis/lowered_form.h"
#include "compiler/rewrite/formula.h"
#include "compiler/rewrite/lift.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

constexpr int64_t kMaxComparatorSize = 256;

// A u32 or u64 whose ascending order is that of `x`, or its reverse.
Term OrderedKey(Term x, bool total_order, bool descending) {
  const int bits = std::max(BitWidth(x->type()), 32);
  const ElementType type = IntegerType(bits, false);
  const uint64_t sign = uint64_t{1} << (bits - 1);
  Term key;
  if (IsFloat(x->type())) {
    x = x.As(WideTypeOf(x->type()));
    key = x.With(x.builder->BitcastConvert(total_order ? x : x + 0.0, type));
    key = key ^ (key.Apply(Opcode::kShiftRightArithmetic, bits - 1) | sign);
  } else {
    key = IsSigned(x->type()) ? x.As(type) ^ sign : x.As(type);
  }
  return descending ? key.Apply(Opcode::kNot) : key;
}

// Finds the keys by which a comparator orders, the most significant first.
class KeyFinder {
 public:
  explicit KeyFinder(const Computation& comparator)
      : sides_(comparator.size()), numbers_(comparator.size()) {
    const std::vector<Instruction*>& all = comparator.instructions();
    for (const Instruction* each : all) {
      if (each->opcode == Opcode::kParameter)
        sides_[each->id] = each->number % 2 == 0 ? kLeft : kRight;
      for (const Instruction* operand : each->operands) sides_[each->id] |= sides_[operand->id];
      numbers_[each->id] =
          (*std::ranges::find_if(all, [&](auto* x) { return Matches(*x, *each); }))->id;
    }
  }

  struct Key {
    const Instruction* value;
    bool total_order;
    bool descending;
  };

  // less = a0 < b0 | (a0 == b0 & (a1 < b1 | ...)). Empty if `less` has another form.
  std::vector<Key> Find(const Instruction* less) const {
    std::vector<Key> keys;
    while (less->opcode == Opcode::kOr && less->operand(1)->opcode == Opcode::kAnd) {
      const Instruction* tie = less->operand(1)->operand(0);
      if (!AddKey(*less->operand(0), keys) || !ComparesSides(*tie) ||
          tie->attributes().direction != Direction::kEq ||
          tie->attributes().total_order != keys.back().total_order ||
          numbers_[tie->operand(0)->id] != numbers_[keys.back().value->id]) {
        return {};
      }
      less = less->operand(1)->operand(1);
    }
    return AddKey(*less, keys) ? keys : std::vector<Key>();
  }

 private:
  static constexpr int kLeft = 1;
  static constexpr int kRight = 2;

  // Whether the two are one expression, if the sides' parameters are not told apart.
  bool Matches(const Instruction& a, const Instruction& b) const {
    if (a.opcode == Opcode::kParameter) return b.opcode == a.opcode && a.number / 2 == b.number / 2;
    auto number = [&](const Instruction* x) { return numbers_[x->id]; };
    return a.HasSameOperation(b) && std::ranges::equal(a.operands, b.operands, {}, number, number);
  }

  bool ComparesSides(const Instruction& x) const {
    if (x.opcode != Opcode::kCompare || IsComplex(x.operand(0)->type())) return false;
    const int32_t a = x.operand(0)->id;
    const int32_t b = x.operand(1)->id;
    return numbers_[a] == numbers_[b] && sides_[a] * sides_[b] == kLeft * kRight;
  }

  bool AddKey(const Instruction& x, std::vector<Key>& keys) const {
    const Direction direction = x.attributes().direction;
    if (!ComparesSides(x) || (direction != Direction::kLt && direction != Direction::kGt))
      return false;
    const bool swapped = sides_[x.operand(0)->id] == kRight;
    keys.push_back(
        {x.operand(0), x.attributes().total_order, (direction == Direction::kGt) != swapped});
    return true;
  }

  std::vector<int> sides_;  // Whose parameters each instruction depends on.
  std::vector<int32_t> numbers_;
};

std::vector<Instruction*> Sorted(const std::vector<Instruction*>& arrays, Computation* comparator,
                                 Builder& b) {
  std::vector<Shape> shapes;
  shapes.reserve(arrays.size());
  for (const Instruction* array : arrays) shapes.push_back(array->shape);
  Instruction sort(Opcode::kSort, arrays.size() == 1 ? shapes[0] : Shape::Tuple(shapes), arrays);
  sort.called = {comparator};
  sort.dimensions = {shapes[0].rank() - 1};
  sort.mutable_attributes().is_stable = true;
  return b.Leaves(b.Add(std::move(sort)));
}

Computation* AddKeyComparator(const std::vector<Instruction*>& arrays, Module& module) {
  Builder b(*module.AddComputation("by_key"));
  std::vector<Instruction*> in;
  for (int64_t i = 0; i < 2 * std::ssize(arrays); ++i) {
    in.push_back(b.Parameter(i, Shape::Scalar(arrays[i / 2]->type())));
  }
  b.computation().set_root(b.Compare(Direction::kLt, in[0], in[1]));
  return &b.computation();
}

// Several keys take one stable sort each, the least significant first.
Instruction* CanonicalizeSort(const Instruction& sort, Module& module, Builder& b) {
  const int64_t rank = sort.operand(0)->shape.rank();
  if (IsKeySort(sort) && sort.dimensions[0] == rank - 1) return nullptr;
  const Dims order = Join(OtherDims(rank, sort.dimensions), sort.dimensions);
  std::vector<Instruction*> arrays;
  std::vector<Instruction*> pairs;
  for (Instruction* operand : sort.operands) {
    arrays.push_back(b.Transpose(operand, order));
    pairs.insert(pairs.end(), 2, arrays.back());
  }
  Computation& comparator = *sort.called[0];
  std::vector<KeyFinder::Key> keys;
  if (comparator.size() <= kMaxComparatorSize && CanLift(comparator)) {
    keys = KeyFinder(comparator).Find(comparator.root());
  }
  if (keys.empty()) {
    arrays = Sorted(arrays, &comparator, b);
  } else {
    const std::vector<Instruction*> values = Lift(comparator, pairs, arrays[0]->shape.dims(), b);
    for (const auto& [value, total_order, descending] : keys) {
      arrays.insert(arrays.begin(), OrderedKey({&b, values[value->id]}, total_order, descending));
    }
    while (arrays.size() > sort.operands.size()) {
      arrays = Sorted(arrays, AddKeyComparator(arrays, module), b);
      arrays.erase(arrays.begin());
    }
  }
  for (Instruction*& array : arrays) array = b.Transpose(array, InversePermutation(order));
  return b.FromLeaves(sort.shape, arrays);
}

Instruction* CanonicalizeTopk(const Instruction& topk, Builder& b) {
  Instruction* x = topk.operand(0);
  const Term keys = OrderedKey({&b, x}, true, topk.attributes().largest);
  if (keys.value == x) return nullptr;
  const Shape& values = topk.shape.element(0);
  Instruction smallest(
      Opcode::kTopk, Shape::Tuple({values.WithType(keys->type()), topk.shape.element(1)}), {keys});
  smallest.mutable_attributes().k = topk.attributes().k;
  smallest.mutable_attributes().largest = false;
  Instruction* indices = b.GetTupleElement(b.Add(std::move(smallest)), 1);
  if (values.element_count() == 0) return b.Tuple({b.Constant(Literal(values)), indices});

  const int64_t last = values.rank() - 1;
  Instruction gather(Opcode::kGather, values, {x, indices});
  gather.mutable_attributes().sizes = Dims(values.rank(), 1);
  gather.mutable_attributes().indexing = {.collapsed = {last},
                                          .index_map = {last},
                                          .operand_batching = Sequence(last),
                                          .indices_batching = Sequence(last),
                                          .index_vector_dim = last + 1};
  return b.Tuple({b.Add(std::move(gather)), indices});
}

}  // namespace

absl::StatusOr<bool> CanonicalizeSorts(Module& module) {
  const bool sorts = RewriteEach(module, Opcode::kSort, [&](Instruction& each, Rewriter& b) {
    return CanonicalizeSort(each, module, b);
  });
  return RewriteEach(module, Opcode::kTopk, CanonicalizeTopk) || sorts;
}

absl::Status VerifySorts(const Module& module, const TargetDescription& /*target*/) {
  return VerifyEach(module, [](const Instruction& each) -> std::string_view {
    if (each.opcode == Opcode::kSort && each.dimensions[0] != each.operand(0)->shape.rank() - 1)
      return "it sorts along another dimension than the last";
    if (each.opcode != Opcode::kTopk) return {};
    const ElementType type = each.operand(0)->type();
    const bool takes_keys = type == ElementType::kU32 || type == ElementType::kU64;
    return takes_keys && !each.attributes().largest ? "" : "it takes no smallest unsigned keys";
  });
}

}  // namespace hlod
