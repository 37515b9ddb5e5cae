#include "compiler/analysis/value_facts.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/rewrite/patterns.h"

namespace hlod {
namespace {

using enum Opcode;
using Operands = absl::Span<const Facts>;

constexpr ElementType kS32 = ElementType::kS32;

// A constant of up to this many elements is scanned for its range without a budget.
constexpr int64_t kFreelyScanned = 256;

// An interval takes the memory, and about the time, of this many elements of a literal.
constexpr double kIntervalCost = 16;

double SizeOf(const Shape& shape) {
  return static_cast<double>(shape.is_array() ? shape.element_count() : shape.byte_size());
}

template <typename Function>
Facts FromElements(int64_t count, Function element_at) {
  if (count == 0) return nullptr;
  auto facts = std::make_shared<ValueFacts>();
  for (int64_t i = 0; i < count; ++i) facts->elements.push_back(element_at(i));
  facts->all = facts->elements[0];
  for (const Interval& each : facts->elements) facts->all = Hull(facts->all, each);
  if (count == 1 || facts->all.value) facts->elements = {};
  return facts;
}

std::optional<Literal> AsLiteral(const Facts& facts, const Shape& shape, ElementBudget& budget) {
  if (facts == nullptr) return std::nullopt;
  if (facts->constant) return facts->constant;
  auto is_known = [](const Interval& each) { return each.value.has_value(); };
  const bool known = facts->elements.empty() ? is_known(facts->all)
                                             : std::ranges::all_of(facts->elements, is_known);
  if (!known || !budget.Spend(SizeOf(shape))) return std::nullopt;
  Literal literal(shape);
  for (int64_t i = 0; i < shape.element_count(); ++i) {
    literal.Set(i, ElementOf(facts, shape.type(), i).value.value_or(ElementBits{}));
  }
  return literal;
}

// How many elements the interpreter would touch. Nothing if that is hard to tell.
std::optional<double> WorkOf(const Instruction& instruction) {
  for (const Computation* callee : instruction.called) {
    auto calls = [](const Instruction* each) { return !each->called.empty(); };
    auto is_scalar = [](const Instruction* each) { return each->shape.byte_size() <= 256; };
    if (std::ranges::any_of(callee->instructions(), calls) ||
        !std::ranges::all_of(callee->instructions(), is_scalar) ||
        std::ranges::any_of(callee->instructions(), HasSideEffect, &Instruction::opcode)) {
      return std::nullopt;
    }
  }
  double work = SizeOf(instruction.shape);
  for (const Instruction* operand : instruction.operands) work += SizeOf(operand->shape);
  switch (instruction.opcode) {
    case kConvolution:
    case kDot:
    case kReduceWindow:
    case kSelectAndScatter:
      work *= static_cast<double>(TermCount(instruction));
      break;
    case kCholesky:
    case kTriangularSolve:
      work *= static_cast<double>(instruction.operand(0)->shape.dims().back());
      break;
    case kFft:
    case kSort:
      work *= 16;
      break;
    default:
      break;
  }
  for (const Computation* callee : instruction.called) work *= static_cast<double>(callee->size());
  return work;
}

Facts Interpreted(const Instruction& instruction, Operands operands, ElementBudget& budget) {
  if (!budget.Spend(0) || HasSideEffect(instruction.opcode)) return nullptr;
  std::vector<Literal> values;
  for (int64_t i = 0; i < std::ssize(operands); ++i) {
    std::optional<Literal> value = AsLiteral(operands[i], instruction.operand(i)->shape, budget);
    if (!value) return nullptr;
    values.push_back(*std::move(value));
  }
  const std::optional<double> work = WorkOf(instruction);
  if (!work || !budget.Spend(*work)) return nullptr;
  const absl::StatusOr<Literal> value = InterpretInstruction(instruction, values);
  return value.ok() ? ConstantFacts(*value, budget) : nullptr;
}

Facts Elementwise(const Instruction& instruction, Operands operands, ElementBudget& budget) {
  // Most integer arithmetic is on unknown values, and should cost next to nothing.
  if (IsInteger(instruction.type()) && operands.size() > 1 &&
      std::ranges::count(operands, nullptr) == std::ssize(operands)) {
    return nullptr;
  }
  absl::InlinedVector<Interval, 3> at(operands.size());
  if (std::ranges::any_of(operands, DiffersByElement) &&
      budget.Spend(kIntervalCost * SizeOf(instruction.shape))) {
    return FromElements(instruction.shape.element_count(), [&](int64_t position) {
      for (int64_t i = 0; i < std::ssize(at); ++i) {
        at[i] = ElementOf(operands[i], instruction.operand(i)->type(), position);
      }
      return ApplyToIntervals(instruction, at);
    });
  }
  for (int64_t i = 0; i < std::ssize(at); ++i) {
    at[i] = RangeOf(operands[i], instruction.operand(i)->type());
  }
  const Interval all = ApplyToIntervals(instruction, at);
  const Interval any = Interval::Any(instruction.type());
  const bool says_nothing =
      IsInteger(instruction.type()) && all.lower == any.lower && all.upper == any.upper;
  return says_nothing ? nullptr : UniformFacts(all);
}

// If the instruction only moves elements, how many of its first operands they come from.
int64_t SourceCount(const Instruction& instruction) {
  switch (instruction.opcode) {
    case kGather:  // It reads zeros from an empty array.
      return instruction.operand(0)->shape.element_count() > 0 ? 1 : 0;
    case kBroadcast:
    case kDynamicReshape:
    case kDynamicSlice:
    case kReshape:
    case kReverse:
    case kSlice:
    case kTranspose:
      return 1;
    case kDynamicUpdateSlice:
    case kPad:
      return 2;
    case kConcatenate:
      return instruction.operand_count();
    default:
      return 0;
  }
}

Facts AnyElementOf(Operands sources, ElementType type) {
  if (sources.size() == 1 && !DiffersByElement(sources[0])) return sources[0];
  Interval all = RangeOf(sources[0], type);
  for (const Facts& each : sources) all = Hull(all, RangeOf(each, type));
  return UniformFacts(all);
}

// Runs the instruction on (operand, position) labels, to see where each element comes from.
Facts Traced(const Instruction& instruction, Operands operands, ElementBudget& budget) {
  constexpr int kOperandShift = 32;
  const int64_t sources = SourceCount(instruction);
  if (!budget.Spend(kIntervalCost * SizeOf(instruction.shape))) return nullptr;
  std::vector<Literal> labels;
  for (int64_t i = 0; i < std::ssize(operands); ++i) {
    const Shape& shape = instruction.operand(i)->shape;
    if (i >= sources) {
      std::optional<Literal> indices = AsLiteral(operands[i], shape, budget);
      if (!indices) return nullptr;
      labels.push_back(*std::move(indices));
      continue;
    }
    if (!budget.Spend(SizeOf(shape))) return nullptr;
    Literal& label = labels.emplace_back(shape.WithType(ElementType::kS64));
    for (int64_t at = 0; at < shape.element_count(); ++at)
      label.SetInt(at, i << kOperandShift | at);
  }
  Instruction on_labels = instruction;
  on_labels.shape = instruction.shape.WithType(ElementType::kS64);
  const absl::StatusOr<Literal> moved = InterpretInstruction(on_labels, labels);
  if (!moved.ok()) return nullptr;
  return FromElements(instruction.shape.element_count(), [&](int64_t position) {
    const int64_t label = moved->GetInt(position);
    return ElementOf(operands[label >> kOperandShift], instruction.type(), label & UINT32_MAX);
  });
}

Facts Reduced(const Instruction& reduce, Operands operands, ElementBudget& budget) {
  const Computation& reducer = *reduce.called[0];
  if (IsArgExtremeReducer(reducer)) {
    return TupleFacts({AnyElementOf({operands[0], operands[2]}, reduce.operand(0)->type()),
                       AnyElementOf({operands[1], operands[3]}, reduce.operand(1)->type())});
  }
  const std::optional<Opcode> opcode = AsCommutativeReducer(reducer);
  const ElementType type = reduce.type();
  if (!opcode || IsComplex(type)) return nullptr;
  const bool picks = opcode == kMaximum || opcode == kMinimum;
  if (IsFloat(type) && !picks) return nullptr;  // The bounds would depend on the order of terms.

  const Shape& shape = reduce.operand(0)->shape;
  const int64_t terms = TermCount(reduce);
  const Interval initial = RangeOf(operands[1], type);
  if (DiffersByElement(operands[0]) && budget.Spend(kIntervalCost * SizeOf(shape))) {
    const Dims order = Join(OtherDims(shape.rank(), reduce.dimensions), reduce.dimensions);
    const Dims strides = RowMajorStrides(shape.dims());
    return FromElements(reduce.shape.element_count(), [&](int64_t result) {
      Interval total = initial;
      for (int64_t term = 0; term < terms; ++term) {
        int64_t rest = result * terms + term;
        int64_t position = 0;
        for (auto dim = order.rbegin(); dim != order.rend(); rest /= shape.dim(*dim++)) {
          position += rest % shape.dim(*dim) * strides[*dim];
        }
        total = ApplyToIntervals(*reducer.root(), {total, ElementOf(operands[0], type, position)});
      }
      return total;
    });
  }
  if (terms == 0) return operands[1];
  const Interval term = RangeOf(operands[0], type);
  if (picks) return UniformFacts(ApplyToIntervals(*reducer.root(), {initial, term}));
  if (opcode != kAdd) return nullptr;
  const Interval sum = Interval::Between(type, term.lower * terms, term.upper * terms);
  return UniformFacts(ApplyToIntervals(*reducer.root(), {initial, sum}));
}

Facts OfStaticArrays(const Instruction& instruction, Operands operands, ElementBudget& budget) {
  const int64_t sources = SourceCount(instruction);
  const bool elementwise = IsElementwise(instruction.opcode);
  const bool stays_uniform =
      (elementwise || sources == 1) &&
      std::ranges::none_of(elementwise ? operands : operands.first(1), DiffersByElement);
  if (!stays_uniform) {
    if (Facts exact = Interpreted(instruction, operands, budget)) return exact;
  }
  if (elementwise) return Elementwise(instruction, operands, budget);
  if (sources > 0) {
    Facts traced = stays_uniform ? nullptr : Traced(instruction, operands, budget);
    return traced != nullptr ? traced : AnyElementOf(operands.first(sources), instruction.type());
  }
  switch (instruction.opcode) {
    case kIota: {
      if (IsComplex(instruction.type())) return nullptr;
      const int64_t last = instruction.shape.dim(instruction.dimensions[0]) - 1;
      return UniformFacts(Interval::Between(instruction.type(), 0, std::max<int64_t>(last, 0)));
    }
    case kReduce:
      return Reduced(instruction, operands, budget);
    case kSort: {
      std::vector<Facts> parts;
      for (int64_t i = 0; i < std::ssize(operands); ++i) {
        parts.push_back(AnyElementOf({operands[i]}, instruction.operand(i)->type()));
      }
      return parts.size() == 1 ? parts[0] : TupleFacts(std::move(parts));
    }
    default:
      return nullptr;
  }
}

bool HasSizes(const Facts& facts) { return facts != nullptr && !facts->sizes.empty(); }

Interval SizeInDim(const Facts& facts, const Shape& shape, int64_t dim) {
  if (HasSizes(facts)) return facts->sizes[dim];
  return Interval::Between(kS32, shape.is_dynamic(dim) ? 0 : shape.dim(dim), shape.dim(dim));
}

Interval ClampedSize(const Facts& size, int64_t bound) {
  const Interval range = RangeOf(size, kS32);
  return Interval::Between(kS32, std::clamp<Interval::Number>(range.lower, 0, bound),
                           std::clamp<Interval::Number>(range.upper, 0, bound));
}

// Elements keep their facts only where an operation leaves them in their places.
Facts OfDynamicArrays(const Instruction& instruction, Operands operands, ElementBudget& budget) {
  const Shape& shape = instruction.shape;
  if (!shape.is_array()) return nullptr;
  Facts values;
  std::vector<Interval> sizes;
  for (int64_t dim = 0; dim < shape.rank(); ++dim) sizes.push_back(SizeInDim(nullptr, shape, dim));
  auto operand_size = [&](int64_t i, int64_t dim) {
    return SizeInDim(operands[i], instruction.operand(i)->shape, dim);
  };
  if (instruction.opcode == kSetDimensionSize) {
    values = operands[0];
    for (int64_t dim = 0; dim < shape.rank(); ++dim) sizes[dim] = operand_size(0, dim);
    const int64_t dim = instruction.dimensions[0];
    sizes[dim] = ClampedSize(operands[1], shape.dim(dim));
  } else if (IsElementwise(instruction.opcode)) {
    values = Elementwise(instruction, operands, budget);
    const auto sized = std::ranges::find_if(operands, HasSizes);
    if (sized != operands.end()) sizes = (*sized)->sizes;
  } else if (const int64_t sources = SourceCount(instruction)) {
    values = AnyElementOf(operands.first(sources), shape.type());
    for (int64_t i = 0; i < std::ssize(instruction.dimensions); ++i) {
      if (instruction.opcode == kBroadcast) sizes[instruction.dimensions[i]] = operand_size(0, i);
      if (instruction.opcode == kTranspose) sizes[i] = operand_size(0, instruction.dimensions[i]);
    }
    for (int64_t dim = 0; instruction.opcode == kDynamicReshape && dim < shape.rank(); ++dim) {
      if (shape.is_dynamic(dim)) sizes[dim] = ClampedSize(operands[dim + 1], shape.dim(dim));
    }
  }
  auto facts = std::make_shared<ValueFacts>(
      values != nullptr ? *values : ValueFacts{.all = Interval::Any(shape.type())});
  facts->sizes = std::move(sizes);
  return facts;
}

}  // namespace

Facts UniformFacts(const Interval& all) { return std::make_shared<ValueFacts>(all); }

Facts TupleFacts(std::vector<Facts> parts) {
  return std::make_shared<ValueFacts>(ValueFacts{.parts = std::move(parts)});
}

Facts ConstantFacts(const Literal& literal, ElementBudget& budget) {
  const Shape& shape = literal.shape();
  if (shape.is_tuple()) {
    std::vector<Facts> parts;
    for (const Literal& each : literal.elements()) parts.push_back(ConstantFacts(each, budget));
    return TupleFacts(std::move(parts));
  }
  if (shape.is_token() || shape.element_count() == 0) return nullptr;
  auto facts = std::make_shared<ValueFacts>(Interval::Any(shape.type()));
  if (shape.element_count() <= kFreelyScanned || budget.Spend(SizeOf(shape))) {
    facts->all = Interval::Exactly(shape.type(), literal.Get(0));
    for (int64_t i = 1; i < shape.element_count(); ++i) {
      facts->all = Hull(facts->all, Interval::Exactly(shape.type(), literal.Get(i)));
    }
  }
  if (!facts->all.value) facts->constant = literal;
  return facts;
}

Interval ElementOf(const Facts& array, ElementType type, int64_t position) {
  if (!DiffersByElement(array)) return RangeOf(array, type);
  if (array->constant) return Interval::Exactly(type, array->constant->Get(position));
  return array->elements[position];
}

Facts Either(const Shape& shape, const Facts& a, const Facts& b, ElementBudget& budget) {
  if (a == nullptr || b == nullptr) return nullptr;
  if (a == b) return a;
  if (shape.is_tuple()) {
    std::vector<Facts> parts;
    for (int64_t i = 0; i < std::ssize(shape.elements()); ++i) {
      parts.push_back(Either(shape.element(i), a->parts[i], b->parts[i], budget));
    }
    return TupleFacts(std::move(parts));
  }
  Facts values;
  if ((DiffersByElement(a) || DiffersByElement(b)) && budget.Spend(kIntervalCost * SizeOf(shape))) {
    values = FromElements(shape.element_count(), [&](int64_t i) {
      return Hull(ElementOf(a, shape.type(), i), ElementOf(b, shape.type(), i));
    });
  }
  if (values == nullptr) values = UniformFacts(Hull(a->all, b->all));
  if (!HasSizes(a) && !HasSizes(b)) return values;
  auto facts = std::make_shared<ValueFacts>(*values);
  for (int64_t dim = 0; dim < shape.rank(); ++dim) {
    facts->sizes.push_back(Hull(SizeInDim(a, shape, dim), SizeInDim(b, shape, dim)));
  }
  return facts;
}

Facts ApplyToFacts(const Instruction& instruction, Operands operands, ElementBudget& budget) {
  if (instruction.opcode == kGetDimensionSize) {
    return UniformFacts(
        SizeInDim(operands[0], instruction.operand(0)->shape, instruction.dimensions[0]));
  }
  const bool is_static =
      instruction.shape.is_static() && instruction.opcode != kSetDimensionSize &&
      std::ranges::none_of(operands, HasSizes) &&
      std::ranges::all_of(instruction.operands, &Shape::is_static, &Instruction::shape);
  return is_static ? OfStaticArrays(instruction, operands, budget)
                   : OfDynamicArrays(instruction, operands, budget);
}

}  // namespace hlod
