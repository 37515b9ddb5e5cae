#include "backends/cpu/codegen/nest.h"

#include "compiler/kernel/operators.h"

namespace hlod::cpu {

using kernel::Index;
using kernel::Indices;

int64_t LoopPlan::TripsOf(int64_t axis) const {
  return axis == vector_axis ? extents[axis] / lanes : extents[axis];
}

int64_t LoopPlan::Tasks() const {
  int64_t tasks = stripes;
  for (int64_t level = 0; level < distributed; ++level) tasks *= TripsOf(order[level]);
  return tasks;
}

Dims LoopPlan::InnerTrips() const {
  Dims trips;
  for (const int64_t axis : DimSpan(order).subspan(outer)) trips.push_back(TripsOf(axis));
  if (!trips.empty()) trips.back() /= step;
  return trips;
}

void Nest::Trip(int64_t axis, const Index& trip, Body body) {
  const bool vector = axis == plan_.vector_axis;
  indices_[axis] = vector ? trip * plan_.lanes + algebra_.Lane(plan_.lanes) : trip;
  if (!trip.is_constant()) counters_[axis] = trip.terms[0].first;
  if (vector) lanes_ = plan_.lanes;
  body();
  if (vector) lanes_ = 1;
  indices_[axis] = 0;
}

void Nest::Rest(int64_t axis, Body body) {
  lanes_ = static_cast<int>(plan_.extents[axis] % plan_.lanes);
  indices_[axis] = algebra_.Lane(lanes_) + (plan_.extents[axis] - lanes_);
  body();
  lanes_ = 1;
  indices_[axis] = 0;
}

// The runtime looks at the cancel flag between tasks. A long loop within one must do so itself, at
// a level where each trip has enough work to hide that, if there is one.
void Nest::For(int64_t level, int64_t trips, absl::FunctionRef<void(const Index&)> body) {
  const int64_t each = Product(Pick(plan_.extents, DimSpan(plan_.order).subspan(level + 1)));
  const bool polls =
      trips * each >= kLongKernelWork && (each >= 64 || trips >= kLongKernelWork / 4);
  auto polling_body = [&](const Index& trip) {
    if (polls) algebra_.builder().ReturnIfCancelled();
    body(trip);
  };
  if (!plan_.blocking || level != plan_.outer + plan_.blocking->level)
    return algebra_.For(trips, polling_body);
  ForInBlocks(algebra_, trips, plan_.blocking->iterations, polling_body,
              [&] { sums_->EndBlock(); });
}

void Nest::Open(int64_t level, int64_t limit, Body body) {
  if (level == limit) return body();
  const int64_t axis = plan_.order[level];
  auto inner = [&] { Open(level + 1, limit, body); };
  if (plan_.step > 1 && level == std::ssize(plan_.order) - 1) {
    auto trip = [&](const Index& first, int64_t terms) {
      indices_[axis] = first;
      terms_ = static_cast<int>(terms);
      body();
      indices_[axis] = 0;
    };
    const int64_t rest = plan_.extents[axis] % plan_.step;
    For(level, plan_.extents[axis] / plan_.step,
        [&](const Index& i) { trip(i * plan_.step, plan_.step); });
    if (rest != 0) trip(plan_.extents[axis] - rest, rest);
    return;
  }
  if (plan_.unrolled) {
    for (int64_t trip = 0; trip < plan_.TripsOf(axis); ++trip) Trip(axis, trip, inner);
  } else {
    For(level, plan_.TripsOf(axis), [&](const Index& trip) { Trip(axis, trip, inner); });
  }
  if (axis == plan_.vector_axis && plan_.extents[axis] % plan_.lanes != 0) Rest(axis, inner);
}

void Nest::Inner(Body body, const kernel::BlockedSums* sums) {
  sums_ = sums;
  Open(plan_.outer, std::ssize(plan_.order), body);
}

// Takes those of the call's tasks that belong to this plan.
void Nest::UnevenTiles(Body body) {
  kernel::Builder& builder = algebra_.builder();
  const int64_t first = plan_.uneven->first;
  const int64_t limit = first + plan_.extents[0];
  const kernel::Value begin = AtLeast(builder.Begin(), first);
  const kernel::Value end = AtMost(builder.End(), limit);
  builder.If(begin < end, 1, [&] {
    builder.For(begin, end, static_cast<double>(limit - first), [&](kernel::Value task) {
      task_ = algebra_.Atom(task, {first, limit - 1});
      body();
    });
  });
  task_ = 0;
}

void Nest::Outer(Body body) {
  auto inner = [&] { Open(plan_.distributed, plan_.outer, body); };
  if (plan_.distributed == 0) return inner();
  if (plan_.uneven) return UnevenTiles(inner);

  kernel::Builder& builder = algebra_.builder();
  const int64_t tasks = plan_.Tasks();
  const DimSpan axes = absl::MakeConstSpan(plan_.order).first(plan_.distributed);
  const bool vector = axes[0] == plan_.vector_axis;
  builder.For(builder.Begin(), builder.End(), static_cast<double>(tasks), [&](kernel::Value task) {
    task_ = algebra_.Atom(task, {0, tasks - 1});
    if (vector) return Trip(axes[0], task_, inner);
    const Indices trips = algebra_.Delinearize(task_, Pick(plan_.extents, axes));
    for (size_t i = 0; i < axes.size(); ++i) indices_[axes[i]] = trips[i];
    inner();
  });
  task_ = 0;
  if (vector && plan_.extents[axes[0]] % plan_.lanes != 0) {
    builder.If(builder.End() == tasks, 1, [&] { Rest(axes[0], inner); });
  }
}

void Nest::ForEachTotal(absl::FunctionRef<void(int)> body) {
  if (plan_.totals == LoopPlan::Totals::kOne) return body(0);
  const Indices whole = indices_;
  const int lanes = lanes_;
  const int64_t last = plan_.order.back();
  const bool by_row = plan_.totals == LoopPlan::Totals::kByRow;
  for (int total = 0; total < (by_row ? lanes : terms_); ++total) {
    if (by_row) {
      indices_[plan_.vector_axis] = whole[plan_.vector_axis] - algebra_.Lane(lanes) + total;
      lanes_ = terms_;
    }
    indices_[last] = whole[last] + (by_row ? algebra_.Lane(terms_) : total);
    body(total);
  }
  indices_ = whole;
  lanes_ = lanes;
}

Indices Nest::Position(DimSpan sizes, bool with_serial_axes) const {
  Indices indices;
  Dims extents;
  if (plan_.uneven) {
    indices = {task_ * plan_.uneven->stride + indices_[1]};
    extents = {plan_.uneven->whole_extent};
  }
  for (size_t axis = plan_.uneven ? 2 : 0; axis < indices_.size(); ++axis) {
    if (plan_.serial[axis] && !with_serial_axes) continue;
    indices.push_back(indices_[axis]);
    extents.push_back(plan_.extents[axis]);
  }
  return algebra_.Reshape(indices, extents, sizes);
}

}  // namespace hlod::cpu
