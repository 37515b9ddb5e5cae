#include "backends/cpu/codegen/plan_loops.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>
#include <utility>

#include "backends/cpu/codegen/axes.h"
#include "backends/cpu/codegen/cost_model.h"
#include "backends/cpu/codegen/panels.h"

namespace hlod::cpu {
namespace {

// x86-64 has 16 or 32 vector registers, and a value that takes more than this many would spill.
constexpr int kMaxRegistersPerValue = 8;
constexpr int kMaxAccumulators = 4;

// Plans the loops over given axes.
class Planner {
 public:
  Planner(const Probe& probe, Axes axes, const Tuning& tuning, Sharing sharing)
      : probe_(probe),
        space_(probe.space()),
        axes_(std::move(axes)),
        tuning_(tuning),
        sharing_(sharing) {}

  LoopPlan Run() const;

  // Whether a vector should be tried that holds several rows of the last axis.
  bool HasShortRows() const;

  // For axes whose last is made of such rows.
  LoopPlan AcrossRows(int64_t row_length) const;

 private:
  int64_t body_nodes() const { return probe_.scalar_cost().hot_nodes; }
  double scalar_cycles() const { return probe_.scalar_cost().cycles; }
  bool has_tiny_body() const { return body_nodes() <= tuning_.max_tiny_nodes; }
  bool is_scan() const { return probe_.kind() == StageKind::kScan; }
  bool IsLightReduction() const;

  // The lanes of one register, for the widest values in the body.
  int register_lanes() const {
    return probe_.traits().vector_bytes / std::max(probe_.scalar_cost().widest_bytes, 4);
  }

  // Half of the 32 registers of AVX-512, or of the 16 of the others.
  int accumulator_registers() const { return probe_.traits().vector_bytes == 64 ? 16 : 8; }

  // Choosing the vector axis.
  bool CanVectorize(int64_t axis) const;
  bool IsClearChoice(int64_t axis) const;
  LoopPlan Arrange(int64_t vector_axis, int lanes) const;
  void FollowCacheLines(LoopPlan& plan) const;
  LoopPlan UnrolledIfSmall(LoopPlan plan) const;
  LoopPlan Along(int64_t axis) const;
  LoopPlan Cheapest() const;
  LoopPlan Pinned() const;

  // Keeping the core busy.
  void ReduceRowsTogether(LoopPlan& plan) const;
  void Widen(LoopPlan& plan) const;
  void AddAccumulators(LoopPlan& plan) const;
  void Stream(LoopPlan& plan) const;

  // Sharing among threads.
  void DistributeBatches(LoopPlan& plan) const;
  void Distribute(LoopPlan& plan) const;
  LoopPlan Shared(LoopPlan plan) const;

  const Probe& probe_;
  const IterationSpace& space_;
  const Axes axes_;
  const Tuning& tuning_;
  Sharing sharing_;
};

bool Planner::IsLightReduction() const {
  return space_.splits_totals && body_nodes() <= tuning_.max_light_nodes &&
         scalar_cycles() > static_cast<double>(tuning_.min_light_cycles);
}

bool Planner::CanVectorize(int64_t axis) const {
  if (axis < axes_.distributed()) return false;
  return !axes_.is_serial(axis) || (space_.serial_vectorizes && !space_.is_pinned);
}

// A contiguous last axis needs no comparison with others, if it is long enough.
bool Planner::IsClearChoice(int64_t axis) const {
  int64_t vectors = 1;
  if (axes_.is_serial(axis))
    vectors = space_.splits_totals ? tuning_.vectors_per_merge : tuning_.vectors_per_argmax_merge;
  return CanVectorize(axis) && axes_.IsContiguous(axis) &&
         axes_.extent(axis) >= vectors * register_lanes();
}

LoopPlan Planner::Arrange(int64_t vector_axis, int lanes) const {
  LoopPlan plan = axes_.InOrder(space_.serial_outermost, vector_axis, lanes);
  if (vector_axis != LoopPlan::kScalar && !axes_.is_serial(vector_axis)) FollowCacheLines(plan);
  return plan;
}

// Where the lanes of an access lie on different cache lines, as in a transpose, the loop that goes
// along those lines moves inside the vector loop. A short vector loop has few lines under way as it
// is, and outside it would give the threads nothing to share.
void Planner::FollowCacheLines(LoopPlan& plan) const {
  if (plan.TripsOf(plan.vector_axis) <= tuning_.max_inner_vector_trips) return;
  auto* first =
      plan.order.begin() + std::max(space_.serial_outermost ? plan.outer : 0, plan.distributed);
  auto* limit = space_.serial_outermost ? plan.order.end() : plan.order.begin() + plan.outer;
  for (const Axes::Access& access : axes_.accesses()) {
    if (!access.is_address() || std::abs(access.strides[plan.vector_axis]) < tuning_.min_far_stride)
      continue;
    auto* along =
        std::find_if(first, limit, [&](int64_t axis) { return access.strides[axis] == 1; });
    if (along == limit) continue;
    std::rotate(along, along + 1, limit);
    return;
  }
}

LoopPlan Planner::UnrolledIfSmall(LoopPlan plan) const {
  const int64_t iterations = CeilDiv(Product(plan.extents), plan.lanes);
  plan.unrolled = sharing_.embedded && !space_.is_pinned &&
                  iterations <= tuning_.max_unrolled_iterations &&
                  iterations * body_nodes() <= tuning_.max_unrolled_nodes;
  return plan;
}

LoopPlan Planner::Along(int64_t axis) const {
  const auto lanes = static_cast<int>(std::min<int64_t>(axes_.extent(axis), register_lanes()));
  LoopPlan plan = UnrolledIfSmall(Arrange(axis, lanes));
  if (!plan.unrolled && axes_.is_serial(axis) && axes_.IsContiguous(axis)) ReduceRowsTogether(plan);
  return plan;
}

// Lowers the stage along each of the last few axes, and asks the cost model.
LoopPlan Planner::Cheapest() const {
  LoopPlan best = UnrolledIfSmall(Arrange(LoopPlan::kScalar, 1));
  double least = best.unrolled ? probe_.CostOf(best).cycles : scalar_cycles();
  int64_t tried = 0;
  for (int64_t axis = axes_.rank() - 1; axis >= 0 && tried < tuning_.axes_tried; --axis) {
    if (!CanVectorize(axis)) continue;
    ++tried;
    LoopPlan candidate = Along(axis);
    if (const double cycles = probe_.CostOf(candidate).cycles; cycles < least) {
      least = cycles;
      best = std::move(candidate);
    }
  }
  return best;
}

// For a pinned stage whose last axis is serial. The lanes decide the order of the terms, so they
// depend on nothing but the extent and the type of the accumulator.
LoopPlan Planner::Pinned() const {
  const int64_t last = axes_.rank() - 1;
  int64_t lanes = probe_.traits().vector_bytes / probe_.accumulator_bytes();
  if (!is_scan() && axes_.extent(last) >= tuning_.max_short_row_vectors * lanes) lanes *= 2;
  return Arrange(last, static_cast<int>(std::min(axes_.extent(last), lanes)));
}

// Short rows spend their time in merging lanes, which several of them can do together. The terms
// stay vectors, and the rows become the vector axis.
void Planner::ReduceRowsTogether(LoopPlan& plan) const {
  if (!IsLightReduction() || plan.outer <= plan.distributed) return;
  const int64_t row_axis = plan.order[plan.outer - 1];
  const int64_t rows = axes_.extent(row_axis);
  const int64_t row_length = axes_.extent(plan.vector_axis);
  const int terms = static_cast<int>(std::bit_floor<unsigned>(plan.lanes));
  if (terms < kRowsTogether || rows < 2 * kRowsTogether ||
      row_length > tuning_.max_short_row_vectors * register_lanes()) {
    return;
  }
  int together = row_length <= tuning_.max_tiny_row_vectors * terms ? terms : kRowsTogether;
  while (together > kRowsTogether &&
         (2 * together > rows || together * body_nodes() > tuning_.max_nodes_of_rows)) {
    together /= 2;
  }
  plan.totals = LoopPlan::Totals::kByRow;
  plan.step = terms;
  plan.lanes = together;
  plan.vector_axis = row_axis;
}

// Gives each value several registers.
void Planner::Widen(LoopPlan& plan) const {
  const int64_t axis = plan.vector_axis;
  const int64_t extent = axes_.extent(axis);
  const bool reduces = probe_.kind() == StageKind::kReduce;
  if (plan.lanes != register_lanes() || (is_scan() && axes_.is_serial(axis)) ||
      axes_.IsDivided(axis) || !tuning_.RepaysWidening(body_nodes(), scalar_cycles(), reduces)) {
    return;
  }
  int registers = 2;
  if (has_tiny_body()) registers = reduces && !axes_.is_serial(axis) ? kMaxRegistersPerValue : 4;
  if (sharing_.streams) registers = std::max(registers, 4);  // A cache line of bytes.
  while (registers > 1 && registers * space_.reductions > accumulator_registers()) registers /= 2;
  // A remainder is another copy of the body, so widening must not add one.
  auto adds_remainder = [&](int64_t lanes) {
    const bool has_one_anyway = extent % plan.lanes != 0 && extent >= 4 * lanes;
    return extent % lanes != 0 && !has_one_anyway;
  };
  while (registers > 1 && adds_remainder(int64_t{plan.lanes} * registers)) registers /= 2;
  plan.lanes *= registers;
}

// A light reduction down columns waits on its accumulators unless several are under way: first by
// taking more columns at once, and where there are too few, by giving successive terms their own.
void Planner::AddAccumulators(LoopPlan& plan) const {
  if (!IsLightReduction() || axes_.is_serial(plan.vector_axis)) return;
  const int most_lanes =
      register_lanes() * (has_tiny_body() ? kMaxRegistersPerValue : kMaxRegistersPerValue / 2);
  if (plan.lanes < most_lanes / 2)
    plan.lanes = static_cast<int>(std::min<int64_t>(axes_.extent(plan.vector_axis), most_lanes));
  const int accumulators = std::min(most_lanes / plan.lanes, kMaxAccumulators);
  if (accumulators > 1 && !space_.is_pinned && plan.outer < axes_.rank() &&
      axes_.extent(plan.order.back()) >= tuning_.min_terms_per_accumulator * accumulators) {
    plan.totals = LoopPlan::Totals::kByTerm;
    plan.step = accumulators;
  }
}

// Lays out a reduction for reading from memory at full speed.
void Planner::Stream(LoopPlan& plan) const {
  if (space_.only_adds && !space_.is_pinned && plan.lanes > 1 &&
      axes_.IsContiguous(plan.vector_axis)) {
    CutIntoPanels(plan, space_.reductions, tuning_);
  }
  const bool in_panels = plan.totals == LoopPlan::Totals::kInPanel;
  plan.prefetched_iterations =
      in_panels ? plan.extents[plan.order.back()] : tuning_.prefetched_rows;
  if (plan.vector_axis == plan.order.back()) plan.prefetched_iterations = 0;
  plan.prefetched_bytes = tuning_.prefetched_bytes;
}

// A scatter's windows may overlap, so only its leading batch loops are shared out, or else stripes.
void Planner::DistributeBatches(LoopPlan& plan) const {
  for (int64_t tasks = 1; plan.distributed < plan.outer; ++plan.distributed) {
    tasks *= plan.extents[plan.order[plan.distributed]];
    if (space_.batches % tasks != 0) break;
  }
  const int64_t window = Product(Pick(plan.extents, DimSpan(plan.order).subspan(plan.outer)));
  if (plan.distributed == 0 && window >= tuning_.min_striped_window)
    plan.stripes = std::clamp<int64_t>(space_.rows, 1, tuning_.stripes);
}

void Planner::Distribute(LoopPlan& plan) const {
  if (space_.serial_outermost) {
    if (plan.outer > 0) return DistributeBatches(plan);
    plan.outer = std::ssize(plan.order);  // One window, whose elements are independent.
  }
  auto next_is_vector = [&] { return plan.order[plan.distributed] == plan.vector_axis; };
  int64_t tasks = 1;
  while (plan.distributed < plan.outer && tasks < tuning_.ample_tasks && !next_is_vector())
    tasks *= plan.extents[plan.order[plan.distributed++]];
  if (plan.distributed < plan.outer && next_is_vector() && tasks < tuning_.min_outer_tasks &&
      plan.TripsOf(plan.vector_axis) > tasks) {
    auto* vector = plan.order.begin() + plan.distributed;
    std::rotate(plan.order.begin(), vector, vector + 1);
    plan.distributed = 1;
  }
}

LoopPlan Planner::Shared(LoopPlan plan) const {
  if (!sharing_.serial && sharing_.tiling.count == 1 &&
      scalar_cycles() >= static_cast<double>(tuning_.min_parallel_cycles)) {
    Distribute(plan);
  }
  return plan;
}

LoopPlan Planner::Run() const {
  if (sharing_.embedded && Product(space_.sizes) < tuning_.min_vectorized_elements) {
    LoopPlan plan = Arrange(LoopPlan::kScalar, 1);
    plan.unrolled = true;
    return plan;
  }
  const int64_t last = axes_.rank() - 1;
  LoopPlan plan;
  if (space_.is_pinned && space_.serial_vectorizes && axes_.is_serial(last)) {
    plan = Pinned();
  } else {
    plan = IsClearChoice(last) ? Along(last) : Cheapest();
    if (plan.unrolled) return plan;
    if (plan.lanes > 1 && plan.totals == LoopPlan::Totals::kOne &&
        axes_.IsContiguous(plan.vector_axis)) {
      Widen(plan);
      AddAccumulators(plan);
    }
  }
  if (sharing_.streams) Stream(plan);
  if (space_.sums_floats && plan.totals != LoopPlan::Totals::kInPanel)
    plan.blocking = kernel::BlockingFor(plan.InnerTrips(), probe_.traits().sum_block);
  return Shared(std::move(plan));
}

bool Planner::HasShortRows() const {
  const int64_t last = axes_.rank() - 1;
  return probe_.kind() == StageKind::kMap && last > 0 && probe_.traits().has_masked_loads &&
         2 * axes_.extent(last) <= register_lanes() &&
         axes_.extent(last - 1) >= tuning_.min_joined_rows;
}

// With whole rows in a vector, each lane's place in its row is a constant. So what a row or a
// column shares is one load and a shuffle.
LoopPlan Planner::AcrossRows(int64_t row_length) const {
  const int64_t last = axes_.rank() - 1;
  int64_t lanes = std::lcm<int64_t>(register_lanes(), row_length);
  if (lanes / register_lanes() * body_nodes() > tuning_.max_nodes_of_rows)
    lanes = register_lanes() / row_length * row_length;
  return Shared(Arrange(last, static_cast<int>(std::min(lanes, axes_.extent(last)))));
}

}  // namespace

std::vector<LoopPlan> PlanLoops(const StageEmitter& emitter, int64_t nest,
                                const kernel::Traits& traits, const Tuning& tuning,
                                Sharing sharing) {
  if (Product(emitter.SpaceOf(nest).sizes) == 1) return {LoopPlan()};
  const Probe probe(emitter, nest, traits);
  std::vector<LoopPlan> plans;
  for (Axes& axes : probe.axes().InTiles(sharing.tiling))
    plans.push_back(Planner(probe, std::move(axes), tuning, sharing).Run());
  if (!Planner(probe, probe.axes(), tuning, sharing).HasShortRows()) return plans;

  const int64_t row_length = probe.axes().extent(probe.axes().rank() - 1);
  std::vector<LoopPlan> across;
  for (Axes& axes : probe.axes().WithRowsJoined().InTiles(sharing.tiling)) {
    if (axes.distributed() == axes.rank()) return plans;
    across.push_back(Planner(probe, std::move(axes), tuning, sharing).AcrossRows(row_length));
  }
  return probe.CostOf(across[0]).cycles < probe.CostOf(plans[0]).cycles ? across : plans;
}

}  // namespace hlod::cpu
