#include "backends/cpu/codegen/emit_stage.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "compiler/kernel/lowering.h"
#include "compiler/kernel/operators.h"
#include "compiler/rewrite/patterns.h"

namespace hlod::cpu {
namespace {

using kernel::Accumulator;
using kernel::Element;
using kernel::Elements;
using kernel::Index;
using kernel::Indices;
using kernel::Lowering;
using kernel::Value;

std::optional<Literal> IdentityFor(const Instruction& reduction) {
  const std::optional<Opcode> opcode = AsCommutativeReducer(*reduction.called[0]);
  if (!opcode) return std::nullopt;
  const ElementType type = reduction.operand(0)->type();
  return IdentityOf(*opcode, IsFloat(type) ? kernel::ComputeTypeOf(type) : type);
}

// Lane i of the result is lane pick(i) of `a` followed by `b`.
Elements Shuffle(const Elements& a, const Elements& b, int lanes,
                 absl::FunctionRef<int(int)> pick) {
  std::vector<int> picks(lanes);
  for (int lane = 0; lane < lanes; ++lane) picks[lane] = pick(lane);
  Elements result = a;
  for (size_t i = 0; i < a.size(); ++i) {
    kernel::Builder& builder = *a[i].real.builder;
    result[i].real = builder.Shuffle(a[i].real, b[i].real, picks);
    if (a[i].imag) result[i].imag = builder.Shuffle(a[i].imag, b[i].imag, picks);
  }
  return result;
}

Elements Lanes(const Elements& x, int first, int count) {
  return Shuffle(x, x, count, [&](int lane) { return first + lane; });
}

class Emission {
 public:
  Emission(const StageEmitter& emitter, Nest& nest, kernel::IndexAlgebra& algebra,
           absl::Span<const StageBuffer> buffers, absl::Status& status)
      : stage_(emitter.stage()),
        parameters_(emitter.parameters()),
        nest_(nest),
        algebra_(algebra),
        builder_(algebra.builder()),
        buffers_(buffers),
        lowering_(algebra, status) {}

  void Map();
  void Reduce();
  void Scan();
  void ConcatenatePart(int64_t part);
  void DynamicUpdateSlice();
  void Scatter();

 private:
  kernel::Array ArrayOf(size_t number) const {
    return {buffers_[number].buffer, nest_.task() * buffers_[number].tile_elements};
  }
  void Outer(Nest::Body body);
  void Store(size_t output, const Indices& at, const Element& value);
  void StoreOutputs(int64_t elements, absl::FunctionRef<Indices(const Dims&)> coordinates);
  Elements MergeLanes(const Instruction& reduction, Elements total);
  Elements MergeRows(const Instruction& reduction, std::vector<Elements> rows);
  Elements MergeTotals(const Instruction& reduction, const std::vector<Accumulator>& totals);
  void Accumulate(const Instruction& reduction, const Accumulator& accumulator);

  const Stage& stage_;
  const std::vector<Instruction*>& parameters_;
  Nest& nest_;
  kernel::IndexAlgebra& algebra_;
  kernel::Builder& builder_;
  absl::Span<const StageBuffer> buffers_;
  Lowering lowering_;
};

void Emission::Outer(Nest::Body body) {
  nest_.Outer([&] {
    for (size_t i = 0; i < parameters_.size(); ++i) lowering_.Bind(parameters_[i], ArrayOf(i));
    body();
  });
}

void Emission::Store(size_t output, const Indices& at, const Element& value) {
  const Shape& shape = stage_.outputs[output]->shape;
  StoreElement(algebra_, ArrayOf(parameters_.size() + output), shape.type(),
               algebra_.Linearize(at, shape.dims()), value);
}

// Of the outputs with that many elements. All are computed first, as one may replace an operand.
void Emission::StoreOutputs(int64_t elements, absl::FunctionRef<Indices(const Dims&)> coordinates) {
  std::vector<std::tuple<size_t, Indices, Element>> stores;
  for (size_t i = 0; i < stage_.outputs.size(); ++i) {
    const Instruction* output = stage_.outputs[i];
    if (output->shape.element_count() != elements) continue;
    const Indices at = coordinates(output->shape.dims());
    stores.emplace_back(i, at, lowering_.At(output, at));
  }
  for (const auto& [output, at, value] : stores) Store(output, at, value);
}

void Emission::Map() {
  Outer([&] {
    StoreOutputs(stage_.outputs[0]->shape.element_count(),
                 [&](const Dims& sizes) { return nest_.Coordinates(sizes); });
  });
}

Elements Emission::MergeLanes(const Instruction& reduction, Elements total) {
  auto merge = [&](Elements a, Elements b) {
    if (a.size() == 2) {
      // Of two NaNs, argmax keeps its first argument, which must be the earlier one.
      const Value swapped = b[1].real < a[1].real;
      for (size_t i = 0; i < 2; ++i) {
        std::tie(a[i], b[i]) =
            std::pair(SelectElement(swapped, b[i], a[i]), SelectElement(swapped, a[i], b[i]));
      }
    }
    return lowering_.Merge(reduction, a, b);
  };
  std::vector<Elements> odd;
  for (int lanes = total[0].real.lanes(); lanes > 1; lanes /= 2) {
    if (lanes % 2 != 0) odd.push_back(Lanes(total, lanes - 1, 1));
    const Elements low = Lanes(total, 0, lanes / 2);
    total = merge(low, Lanes(total, lanes / 2, lanes / 2));
  }
  for (const Elements& left : odd) total = merge(total, left);
  return total;
}

// Lane i of the result is the total of all lanes of row i. Within each four lanes, neighbours are
// merged while two rows are packed into one vector, twice over.
Elements Emission::MergeRows(const Instruction& reduction, std::vector<Elements> rows) {
  const int count = static_cast<int>(rows.size());
  int lanes = rows[0][0].real.lanes();
  rows.resize(kRowsTogether, Elements(rows[0]));
  auto pack = [&](const Elements& a, const Elements& b) {
    auto every_other = [&](int first) {
      return Shuffle(a, b, lanes, [&](int lane) {
        return lane / 2 % 2 * lanes + lane / 4 * 4 + lane % 2 * 2 + first;
      });
    };
    const Elements even = every_other(0);
    return lowering_.Merge(reduction, even, every_other(1));
  };
  const Elements first_pair = pack(rows[0], rows[1]);
  Elements total = pack(first_pair, pack(rows[2], rows[3]));
  for (; lanes > kRowsTogether; lanes /= 2) {
    const Elements low = Lanes(total, 0, lanes / 2);
    total = lowering_.Merge(reduction, low, Lanes(total, lanes / 2, lanes / 2));
  }
  return count == kRowsTogether ? total : Lanes(total, 0, count);
}

Elements Emission::MergeTotals(const Instruction& reduction,
                               const std::vector<Accumulator>& totals) {
  std::vector<Elements> values;
  values.reserve(totals.size());
  for (const Accumulator& total : totals) values.push_back(total.Get());
  if (nest_.plan().totals == LoopPlan::Totals::kByRow)
    return MergeRows(reduction, std::move(values));
  for (size_t i = 1; i < values.size(); ++i)
    values[0] = lowering_.Merge(reduction, values[0], values[i]);
  return nest_.vectorizes_serial() ? MergeLanes(reduction, values[0]) : values[0];
}

// A last, shorter vector of terms leaves the other lanes of the total as they are.
void Emission::Accumulate(const Instruction& reduction, const Accumulator& accumulator) {
  const Indices at = nest_.Coordinates(reduction.operand(0)->shape.dims());
  const Elements total = accumulator.Get();
  const int lanes = total[0].real.lanes();
  const int used = nest_.lanes();
  if (used == lanes) return accumulator.Set(lowering_.Step(reduction, total, at));
  const Elements part = lowering_.Step(reduction, Lanes(total, 0, used), at);
  const Elements wide = Shuffle(part, part, lanes, [&](int lane) { return lane % used; });
  accumulator.Set(
      Shuffle(wide, total, lanes, [&](int lane) { return lane < used ? lane : lanes + lane; }));
}

// Along a vectorised serial axis, each lane keeps a total of its own.
void Emission::Reduce() {
  const LoopPlan& plan = nest_.plan();
  const Dims& result = kernel::LeafSizes(*stage_.heroes[0]);
  const bool split = nest_.vectorizes_serial() || plan.totals != LoopPlan::Totals::kOne;
  Outer([&] {
    int lanes = nest_.vectorizes_serial() ? plan.lanes : nest_.lanes();
    int count = plan.step;
    if (plan.totals == LoopPlan::Totals::kByRow) std::swap(lanes, count);
    std::vector<std::vector<Accumulator>> totals;
    for (const Instruction* hero : stage_.heroes) {
      const std::optional<Literal> identity = split ? IdentityFor(*hero) : std::nullopt;
      const Elements start = identity ? Elements{ConstantElement(builder_, *identity)}
                                      : lowering_.InitialValues(*hero);
      totals.emplace_back();
      for (int i = 0; i < count; ++i) totals.back().emplace_back(builder_, start, lanes);
    }
    nest_.Inner([&] {
      nest_.ForEachTotal([&](int total) {
        for (size_t i = 0; i < totals.size(); ++i) Accumulate(*stage_.heroes[i], totals[i][total]);
        StoreOutputs(stage_.heroes[0]->operand(0)->shape.element_count(),
                     [&](const Dims& sizes) { return nest_.Coordinates(sizes); });
      });
    });
    for (size_t i = 0; i < totals.size(); ++i) {
      const Instruction& hero = *stage_.heroes[i];
      Elements total = MergeTotals(hero, totals[i]);
      if (split && IdentityFor(hero))
        total = lowering_.Merge(hero, lowering_.InitialValues(hero), total);
      lowering_.Bind(&hero, nest_.IndependentCoordinates(result), Lowering::Finish(hero, total));
    }
    StoreOutputs(Product(result),
                 [&](const Dims& sizes) { return nest_.IndependentCoordinates(sizes); });
  });
}

// Within a vector, a running total takes log2(lanes) shifts.
void Emission::Scan() {
  const Instruction& hero = *stage_.heroes[0];
  const Cumulative scan = *AsCumulative(hero);
  const Dims& sizes = kernel::LeafSizes(hero);
  Outer([&] {
    const Accumulator running(builder_, lowering_.InitialValues(hero), nest_.lanes());
    nest_.Inner([&] {
      Indices at = nest_.Coordinates(sizes);
      if (scan.reversed) at[scan.dimension] = Index(sizes[scan.dimension] - 1) - at[scan.dimension];
      Elements next;
      for (int64_t i = 0; i < hero.operand_count() / 2; ++i)
        next.push_back(lowering_.At(hero.operand(i), at));
      const int lanes = nest_.vectorizes_serial() ? nest_.lanes() : 1;
      if (lanes > 1) {
        next[0] = {builder_.Splat(next[0].real, lanes), builder_.Splat(next[0].imag, lanes)};
        const Elements identity = {ConstantElement(builder_, *IdentityFor(hero))};
        for (int by = 1; by < lanes; by *= 2) {
          auto shifted = [&](int lane) { return lane >= by ? lane - by : lanes; };
          next = lowering_.Merge(hero, Shuffle(next, identity, lanes, shifted), next);
        }
      }
      const Elements before = running.Get();
      const Elements total =
          scan.reversed ? lowering_.Merge(hero, next, before) : lowering_.Merge(hero, before, next);
      running.Set(lanes > 1 ? lowering_.Merge(hero, before, Lanes(next, lanes - 1, 1)) : total);
      lowering_.Bind(&hero, at, Lowering::Finish(hero, total));
      StoreOutputs(Product(sizes), [&](const Dims&) { return at; });
    });
  });
}

void Emission::ConcatenatePart(int64_t part) {
  const Instruction& hero = *stage_.heroes[0];
  const int64_t dim = hero.dimensions[0];
  int64_t start = 0;
  for (int64_t i = 0; i < part; ++i) start += hero.operand(i)->shape.dim(dim);
  Outer([&] {
    Indices at = nest_.Coordinates(hero.operand(part)->shape.dims());
    const Element value = lowering_.At(hero.operand(part), at);
    at[dim] = at[dim] + start;
    Store(0, at, value);
  });
}

void Emission::DynamicUpdateSlice() {
  const Instruction& hero = *stage_.heroes[0];
  Outer([&] {
    Indices at = nest_.Coordinates(hero.operand(1)->shape.dims());
    const Element value = lowering_.At(hero.operand(1), at);
    const Indices starts = lowering_.ClampedStarts(hero);
    for (size_t dim = 0; dim < at.size(); ++dim) at[dim] = at[dim] + starts[dim];
    Store(0, at, value);
  });
}

// A window that does not fit is dropped whole.
void Emission::Scatter() {
  const Instruction& hero = *stage_.heroes[0];
  const int64_t count = DestinationCount(hero);
  const Dims& sizes = hero.operands.back()->shape.dims();
  Outer([&] {
    builder_.If(lowering_.Place(hero, nest_.Coordinates(sizes)).in_bounds, 1, [&] {
      builder_.Fence();
      nest_.Inner([&] {
        const Indices from = nest_.Coordinates(sizes);
        const Indices to = lowering_.Place(hero, from).coordinates;
        Elements arguments;
        for (int64_t i = 0; i < count; ++i) {
          const Shape& shape = hero.operand(i)->shape;
          arguments.push_back(LoadElement(algebra_, ArrayOf(parameters_.size() + i), shape.type(),
                                          algebra_.Linearize(to, shape.dims())));
        }
        for (int64_t i = 0; i < count; ++i)
          arguments.push_back(lowering_.At(hero.operand(count + 1 + i), from));
        const Elements results = lowering_.Apply(*hero.called[0], arguments);
        for (int64_t i = 0; i < count; ++i) Store(i, to, results[i]);
      });
    });
  });
}

IterationSpace Independent(const Dims& sizes) { return {sizes, std::vector<bool>(sizes.size())}; }

}  // namespace

int64_t StageEmitter::nest_count() const {
  return stage_.kind == StageKind::kConcatenate ? stage_.heroes[0]->operand_count() : 1;
}

IterationSpace StageEmitter::SpaceOf(int64_t nest) const {
  if (stage_.kind == StageKind::kMap) {
    auto rank = [](const Instruction* output) { return output->shape.rank(); };
    return Independent(std::ranges::max(stage_.outputs, {}, rank)->shape.dims());
  }
  const Instruction& hero = *stage_.heroes[0];
  if (stage_.kind == StageKind::kConcatenate) return Independent(hero.operand(nest)->shape.dims());
  if (hero.opcode == Opcode::kDynamicUpdateSlice) return Independent(hero.operand(1)->shape.dims());
  if (hero.opcode == Opcode::kScatter) {
    const Shape& updates = hero.operands.back()->shape;
    IterationSpace space = Independent(updates.dims());
    for (int64_t dim : OtherDims(updates.rank(), hero.attributes().indexing.window))
      space.serial[dim] = true;
    space.serial_outermost = true;
    return space;
  }
  IterationSpace space = Independent(hero.operand(0)->shape.dims());
  if (stage_.kind == StageKind::kScan) {
    space.serial[AsCumulative(hero)->dimension] = true;
    space.serial_vectorizes = IdentityFor(hero).has_value();
    return space;
  }
  for (int64_t dim : hero.dimensions) space.serial[dim] = true;
  space.splits_totals =
      std::ranges::all_of(stage_.heroes, [](auto* each) { return IdentityFor(*each).has_value(); });
  space.serial_vectorizes = std::ranges::all_of(stage_.heroes, [](const Instruction* each) {
    return IdentityFor(*each) || IsArgExtremeReducer(*each->called[0]);
  });
  return space;
}

absl::Status StageEmitter::Emit(int64_t nest_number, Nest& nest, kernel::IndexAlgebra& algebra,
                                absl::Span<const StageBuffer> buffers) const {
  absl::Status status;
  Emission emission(*this, nest, algebra, buffers, status);
  switch (stage_.kind) {
    case StageKind::kMap:
      emission.Map();
      break;
    case StageKind::kReduce:
      emission.Reduce();
      break;
    case StageKind::kScan:
      emission.Scan();
      break;
    case StageKind::kConcatenate:
      emission.ConcatenatePart(nest_number);
      break;
    case StageKind::kUpdate:
      if (stage_.heroes[0]->opcode != Opcode::kScatter) {
        emission.DynamicUpdateSlice();
      } else if (stage_.outputs[0]->shape.element_count() > 0) {
        emission.Scatter();
      }
      break;
  }
  return status;
}

}  // namespace hlod::cpu
