#include "backends/cpu/codegen/emit_stage.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "backends/cpu/codegen/lanes.h"
#include "compiler/kernel/operators.h"
#include "compiler/kernel/running_total.h"
#include "compiler/kernel/stage_lowering.h"
#include "compiler/rewrite/patterns.h"

namespace hlod::cpu {
namespace {

using kernel::Accumulator;
using kernel::Elements;
using kernel::IdentityFor;
using kernel::Index;
using kernel::Indices;
using kernel::Lowering;

// Whether a concatenation stacks a few arrays along a new last axis, as with the coordinates of
// points. Storing each by itself would take one element at a time.
bool Interleaves(const Stage& stage) {
  constexpr int64_t kMinRows = 16;  // Fewer may live in registers.
  if (stage.kind != StageKind::kConcatenate) return false;
  const Instruction& hero = *stage.heroes[0];
  const int64_t dim = hero.dimensions[0];
  const int64_t width = Product(DimSpan(hero.shape.dims()).subspan(dim));
  return width == hero.operand_count() && width <= kMaxUnrolledTerms && !IsComplex(hero.type()) &&
         hero.shape.element_count() >= kMinRows * width &&
         std::ranges::all_of(hero.operands, [&](auto* part) { return part->shape.dim(dim) == 1; });
}

class Emission {
 public:
  Emission(const StageEmitter& emitter, Nest& nest, kernel::IndexAlgebra& algebra,
           absl::Span<const StageBuffer> buffers, absl::Status& status)
      : stage_(emitter.stage()),
        nest_(nest),
        algebra_(algebra),
        builder_(algebra.builder()),
        buffers_(buffers),
        lowering_(emitter.parameters(), emitter.stage(), algebra, status) {}

  void Map();
  void Reduce();
  void ReduceInPanels();
  void Scan();
  void ConcatenatePart(int64_t part);
  void DynamicUpdateSlice();
  void Scatter();

 private:
  void Outer(Nest::Body body);
  Elements MergeTotals(const Instruction& reduction, const std::vector<Accumulator>& totals);
  void Accumulate(const Instruction& reduction, const Accumulator& accumulator);
  void TakeTerms(absl::FunctionRef<const Accumulator&(size_t hero)> total_of);
  void StoreResults(absl::FunctionRef<Elements(size_t hero)> total_of);
  Elements ScanLanes(const Instruction& scan, Elements terms, int lanes, bool is_wide);

  const Stage& stage_;
  Nest& nest_;
  kernel::IndexAlgebra& algebra_;
  kernel::Builder& builder_;
  absl::Span<const StageBuffer> buffers_;
  kernel::StageLowering lowering_;
};

void Emission::Outer(Nest::Body body) {
  nest_.Outer([&] {
    std::vector<kernel::Array> arrays;
    for (const StageBuffer& each : buffers_)
      arrays.push_back({each.buffer, nest_.task() * each.tile_elements});
    lowering_.BindArrays(std::move(arrays));
    body();
  });
}

void Emission::Map() {
  Outer([&] {
    lowering_.StoreOutputs(stage_.outputs[0]->shape.element_count(),
                           [&](const Dims& sizes) { return nest_.Coordinates(sizes); });
  });
}

Elements Emission::MergeTotals(const Instruction& reduction,
                               const std::vector<Accumulator>& totals) {
  std::vector<Elements> values;
  values.reserve(totals.size());
  for (const Accumulator& total : totals) values.push_back(total.Get());
  auto merge = [&](const Elements& a, const Elements& b) {
    return lowering_.Merge(reduction, a, b);
  };
  if (nest_.plan().totals == LoopPlan::Totals::kByRow) return MergeRows(std::move(values), merge);
  for (size_t i = 1; i < values.size(); ++i) values[0] = merge(values[0], values[i]);
  if (!nest_.vectorizes_serial()) return values[0];
  return MergeLanes(values[0], [&](const Elements& a, const Elements& b) {
    return lowering_.MergeInAnyOrder(reduction, a, b);
  });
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

void Emission::TakeTerms(absl::FunctionRef<const Accumulator&(size_t)> total_of) {
  const LoopPlan& plan = nest_.plan();
  kernel::IndexAlgebra::ReadAhead ahead = {.iterations = plan.prefetched_iterations,
                                           .min_bytes = plan.prefetched_bytes};
  for (const StageBuffer& each : buffers_) {
    if (!each.is_streamed || plan.order.empty()) continue;
    ahead.buffers.push_back(each.buffer);
    ahead.counter = nest_.counters()[plan.order.back()];
  }
  algebra_.set_read_ahead(std::move(ahead));
  for (size_t i = 0; i < stage_.heroes.size(); ++i) Accumulate(*stage_.heroes[i], total_of(i));
  lowering_.StoreOutputs(stage_.heroes[0]->operand(0)->shape.element_count(),
                         [&](const Dims& sizes) { return nest_.Coordinates(sizes); });
  algebra_.set_read_ahead({});
}

void Emission::StoreResults(absl::FunctionRef<Elements(size_t)> total_of) {
  const Dims& result = LeafSizes(*stage_.heroes[0]);
  for (size_t i = 0; i < stage_.heroes.size(); ++i) {
    const Instruction& hero = *stage_.heroes[i];
    lowering_.Bind(&hero, nest_.IndependentCoordinates(result),
                   Lowering::Finish(hero, total_of(i)));
  }
  lowering_.StoreOutputs(Product(result),
                         [&](const Dims& sizes) { return nest_.IndependentCoordinates(sizes); });
}

void Emission::ReduceInPanels() {
  const LoopPlan& plan = nest_.plan();
  const int64_t across = std::ssize(plan.order) - 2;
  std::vector<kernel::Value> zeros;
  std::vector<kernel::BufferId> panels;
  for (const Instruction* hero : stage_.heroes) {
    zeros.push_back(ConstantElement(builder_, *IdentityFor(*hero)).real);
    panels.push_back(
        builder_.Local(plan.extents[plan.vector_axis] * ByteWidth(zeros.back().type())));
  }
  const Index& column = nest_.IndexAlong(plan.vector_axis);
  auto load = [&](size_t i) {
    return Elements{{algebra_.Load(zeros[i].type(), panels[i], column)}};
  };
  auto take_block = [&] {
    std::vector<Accumulator> totals;
    totals.reserve(zeros.size());
    for (const kernel::Value zero : zeros)
      totals.emplace_back(builder_, Elements{{zero}}, nest_.lanes());
    nest_.Open(across + 1, across + 2,
               [&] { TakeTerms([&](size_t i) -> const Accumulator& { return totals[i]; }); });
    builder_.Fence();
    for (size_t i = 0; i < totals.size(); ++i) {
      algebra_.Store(panels[i], column,
                     lowering_.Merge(*stage_.heroes[i], load(i), totals[i].Get())[0].real);
    }
  };
  Outer([&] {
    nest_.Open(across, across + 1, [&] {
      for (size_t i = 0; i < panels.size(); ++i) algebra_.Store(panels[i], column, zeros[i]);
    });
    nest_.Open(plan.outer, across + 1, take_block);
    nest_.Open(across, across + 1, [&] {
      builder_.Fence();
      StoreResults([&](size_t i) {
        const Instruction& hero = *stage_.heroes[i];
        return lowering_.Merge(hero, lowering_.InitialValues(hero), load(i));
      });
    });
  });
}

// Along a vectorised serial axis, each lane keeps a total of its own.
void Emission::Reduce() {
  const LoopPlan& plan = nest_.plan();
  if (plan.totals == LoopPlan::Totals::kInPanel) return ReduceInPanels();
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
    kernel::BlockedSums sums(builder_);
    for (size_t i = 0; plan.blocking && i < totals.size(); ++i) {
      if (!IsFloatSum(*stage_.heroes[i])) continue;
      for (const Accumulator& total : totals[i]) sums.Watch(total);
    }
    auto take_terms = [&] {
      nest_.ForEachTotal([&](int total) {
        TakeTerms([&](size_t i) -> const Accumulator& { return totals[i][total]; });
      });
    };
    nest_.Inner(take_terms, &sums);
    sums.Finish();
    StoreResults([&](size_t i) {
      const Instruction& hero = *stage_.heroes[i];
      Elements total = MergeTotals(hero, totals[i]);
      if (!split || !IdentityFor(hero)) return total;
      return lowering_.Merge(hero, lowering_.InitialValues(hero), total);
    });
  });
}

// The running totals within one vector of terms, which take log2(lanes) shifts.
Elements Emission::ScanLanes(const Instruction& scan, Elements terms, int lanes, bool is_wide) {
  Elements identity = {ConstantElement(builder_, *IdentityFor(scan))};
  terms[0] = {builder_.Splat(terms[0].real, lanes), builder_.Splat(terms[0].imag, lanes)};
  if (is_wide) {
    identity[0] = kernel::WideSum::Widened(identity[0]);
    terms[0] = kernel::WideSum::Widened(terms[0]);
  }
  for (int by = 1; by < lanes; by *= 2) {
    auto shifted = [&](int lane) { return lane >= by ? lane - by : lanes; };
    terms = lowering_.Merge(scan, Shuffle(terms, identity, lanes, shifted), terms);
  }
  return terms;
}

void Emission::Scan() {
  const Instruction& hero = *stage_.heroes[0];
  const Cumulative scan = *AsCumulative(hero);
  const Dims& sizes = LeafSizes(hero);
  const bool is_long = kernel::IsLongSum(hero, builder_.traits());
  Outer([&] {
    const kernel::RunningTotal running(lowering_, hero, lowering_.InitialValues(hero),
                                       nest_.lanes(), is_long);
    nest_.Inner([&] {
      Indices at = nest_.Coordinates(sizes);
      if (scan.reversed) at[scan.dimension] = Index(sizes[scan.dimension] - 1) - at[scan.dimension];
      Elements next;
      for (int64_t i = 0; i < hero.operand_count() / 2; ++i)
        next.push_back(lowering_.At(hero.operand(i), at));
      const int lanes = nest_.vectorizes_serial() ? nest_.lanes() : 1;
      if (lanes > 1) next = ScanLanes(hero, next, lanes, is_long);
      const Elements total = running.With(next);
      running.Take(lanes > 1 ? Lanes(next, lanes - 1, 1) : next);
      lowering_.Bind(&hero, at, Lowering::Finish(hero, total));
      lowering_.StoreOutputs(Product(sizes), [&](const Dims&) { return at; });
    });
  });
}

void Emission::ConcatenatePart(int64_t part) {
  Outer([&] {
    const Indices at = nest_.Coordinates(stage_.heroes[0]->operand(part)->shape.dims());
    Interleaves(stage_) ? lowering_.StoreAllParts(at) : lowering_.StorePart(part, at);
  });
}

void Emission::DynamicUpdateSlice() {
  Outer([&] {
    lowering_.StoreUpdate(nest_.Coordinates(stage_.heroes[0]->operand(1)->shape.dims()));
  });
}

// A window that does not fit is dropped whole.
void Emission::Scatter() {
  const Instruction& hero = *stage_.heroes[0];
  const Dims& sizes = hero.operands.back()->shape.dims();
  Outer([&] {
    auto [corner, is_taken] = lowering_.Place(hero, nest_.Coordinates(sizes));
    if (const int64_t stripes = nest_.plan().stripes; stripes > 1) {
      const int64_t rows = CeilDiv(hero.operand(0)->shape.dim(0), stripes);
      const kernel::Value row = algebra_.ValueOf(corner[0]);
      is_taken = is_taken & (builder_.Begin() * rows <= row) & (row < builder_.End() * rows);
    }
    builder_.If(is_taken, 1, [&] {
      builder_.Fence();
      nest_.Inner([&] { lowering_.ScatterUpdate(nest_.Coordinates(sizes)); });
    });
  });
}

IterationSpace Independent(const Dims& sizes) { return {sizes, std::vector<bool>(sizes.size())}; }

// Windows may overlap, unless they belong to different batches.
IterationSpace SpaceOfScatter(const Instruction& scatter) {
  const Shape& updates = scatter.operands.back()->shape;
  const IndexingDims& dims = scatter.attributes().indexing;
  IterationSpace space = Independent(updates.dims());
  space.serial_outermost = true;
  int64_t indices_dim = 0;
  bool leads = true;
  for (int64_t dim : OtherDims(updates.rank(), dims.window)) {
    space.serial[dim] = true;
    if (indices_dim == dims.index_vector_dim) ++indices_dim;
    leads &= updates.dim(dim) == 1 || std::ranges::count(dims.indices_batching, indices_dim) > 0;
    if (leads) space.batches *= updates.dim(dim);
    ++indices_dim;
  }
  if (std::ranges::count(dims.index_map, 0) > 0 &&
      (std::ranges::count(dims.collapsed, 0) > 0 || updates.dim(dims.window[0]) == 1)) {
    space.rows = scatter.operand(0)->shape.dim(0);
  }
  return space;
}

}  // namespace

int64_t StageEmitter::nest_count() const {
  const bool by_part = stage_.kind == StageKind::kConcatenate && !Interleaves(stage_);
  return by_part ? stage_.heroes[0]->operand_count() : 1;
}

IterationSpace StageEmitter::SpaceOf(int64_t nest) const {
  if (stage_.kind == StageKind::kMap) {
    auto rank = [](const Instruction* output) { return output->shape.rank(); };
    return Independent(std::ranges::max(stage_.outputs, {}, rank)->shape.dims());
  }
  const Instruction& hero = *stage_.heroes[0];
  if (stage_.kind == StageKind::kConcatenate) return Independent(hero.operand(nest)->shape.dims());
  if (hero.opcode == Opcode::kDynamicUpdateSlice) return Independent(hero.operand(1)->shape.dims());
  if (hero.opcode == Opcode::kScatter) return SpaceOfScatter(hero);
  IterationSpace space = Independent(hero.operand(0)->shape.dims());
  space.is_pinned = hero.pinned;
  if (stage_.kind == StageKind::kScan) {
    space.serial[AsCumulative(hero)->dimension] = true;
    space.serial_vectorizes = IdentityFor(hero).has_value();
    return space;
  }
  for (int64_t dim : hero.dimensions) space.serial[dim] = true;
  space.splits_totals =
      std::ranges::all_of(stage_.heroes, [](auto* each) { return IdentityFor(*each).has_value(); });
  space.reductions = std::ssize(stage_.heroes);
  space.only_adds = space.splits_totals && std::ranges::all_of(stage_.heroes, [](auto* each) {
                      return AsCommutativeReducer(*each->called[0]) == Opcode::kAdd &&
                             (IsFloat(each->type()) || IsInteger(each->type()));
                    });
  space.serial_vectorizes = kernel::ReducesInAnyOrder(stage_);
  space.sums_floats =
      std::ranges::any_of(stage_.heroes, [](auto* each) { return IsFloatSum(*each); });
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
