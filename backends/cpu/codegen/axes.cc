#include "backends/cpu/codegen/axes.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "compiler/kernel/stage_lowering.h"

namespace hlod::cpu {

using Use = kernel::IndexAlgebra::Use;

Axes::Axes(const IterationSpace& space) {
  for (size_t dim = 0; dim < space.sizes.size(); ++dim) {
    if (space.sizes[dim] == 1) continue;
    plan_.extents.push_back(space.sizes[dim]);
    plan_.serial.push_back(space.serial[dim]);
  }
}

bool Axes::IsContiguous(int64_t axis) const {
  return std::ranges::all_of(accesses_, [&](const Access& access) {
    return access.kind == Use::Kind::kNumber ||
           std::abs(access.strides[axis]) <= (access.is_address() ? 1 : 0);
  });
}

bool Axes::IsDivided(int64_t axis) const {
  return std::ranges::any_of(accesses_, [&](const Access& access) {
    return access.kind == Use::Kind::kDividend && access.strides[axis] != 0;
  });
}

LoopPlan Axes::InOrder(bool serial_outermost, int64_t vector_axis, int lanes) const {
  LoopPlan plan = plan_;
  plan.vector_axis = vector_axis;
  plan.lanes = lanes;
  for (const bool serial : {serial_outermost, !serial_outermost}) {
    plan.outer = std::ssize(plan.order);
    for (int64_t axis = 0; axis < rank(); ++axis) {
      if (is_serial(axis) == serial && axis != vector_axis) plan.order.push_back(axis);
    }
    if (vector_axis != LoopPlan::kScalar && is_serial(vector_axis) == serial)
      plan.order.push_back(vector_axis);
  }
  return plan;
}

void Axes::MergeWithNext(int64_t axis) {
  plan_.extents[axis + 1] *= plan_.extents[axis];
  plan_.extents.erase(plan_.extents.begin() + axis);
  plan_.serial.erase(plan_.serial.begin() + axis);
  for (Access& access : accesses_) access.strides.erase(access.strides.begin() + axis);
}

void Axes::Split(int64_t axis, int64_t outer_extent, int64_t inner_extent) {
  plan_.extents[axis] = inner_extent;
  plan_.extents.insert(plan_.extents.begin() + axis, outer_extent);
  plan_.serial.insert(plan_.serial.begin() + axis, false);
  for (Access& access : accesses_)
    access.strides.insert(access.strides.begin() + axis, access.strides[axis] * inner_extent);
}

void Axes::MergeContiguous(bool serial_too) {
  for (int64_t axis = rank() - 2; axis >= 0; --axis) {
    if (is_serial(axis) != is_serial(axis + 1) || (is_serial(axis) && !serial_too)) continue;
    auto runs_on = [&](const Access& access) {
      return access.strides[axis] == access.strides[axis + 1] * extent(axis + 1);
    };
    if (std::ranges::all_of(accesses_, runs_on)) MergeWithNext(axis);
  }
}

Axes Axes::WithRowsJoined() const {
  Axes joined = *this;
  joined.MergeWithNext(rank() - 2);
  return joined;
}

// 6 even tiles of [4, 9, 5] are [6, 6, 5], and 12 are [4, 3, 3, 5].
std::vector<Axes> Axes::InTiles(const Tiling& tiling) const {
  Axes tiled = *this;
  if (tiling.is_even()) {
    for (int64_t axis = 0, left = tiling.count; left > 1; left /= tiled.extent(axis++)) {
      while (left % tiled.extent(axis) != 0 && tiled.extent(axis) % left != 0)
        tiled.MergeWithNext(axis);
      if (tiled.extent(axis) > left) tiled.Split(axis, left, tiled.extent(axis) / left);
      ++tiled.plan_.distributed;
    }
    return {tiled};
  }
  while (tiled.extent(0) % tiling.parts() != 0) tiled.MergeWithNext(0);
  const int64_t whole_extent = tiled.extent(0);
  const int64_t stride = tiling.ShareOf(whole_extent);
  const int64_t whole_tiles = tiling.count - 1;
  tiled.plan_.distributed = 1;
  Axes last = tiled;
  tiled.Split(0, whole_tiles, stride);
  tiled.plan_.uneven = {0, stride, whole_extent};
  last.Split(0, 1, whole_extent - whole_tiles * stride);
  last.plan_.uneven = {whole_tiles, stride, whole_extent};
  return {tiled, last};
}

Probe::Probe(const StageEmitter& emitter, int64_t nest, const kernel::Traits& traits)
    : emitter_(emitter),
      nest_(nest),
      traits_(traits),
      space_(emitter.SpaceOf(nest)),
      axes_(space_) {
  scalar_cost_ =
      Lower(axes_.InOrder(space_.serial_outermost, LoopPlan::kScalar, 1), &axes_.accesses_);
  axes_.MergeContiguous(/*serial_too=*/!space_.is_pinned);
}

int Probe::accumulator_bytes() const {
  const Instruction& hero = *emitter_.stage().heroes[0];
  if (kind() == StageKind::kScan && kernel::IsLongSum(hero, traits_)) return sizeof(double);
  return ByteWidth(kernel::ComputeTypeOf(hero.type()));
}

KernelCost Probe::Lower(const LoopPlan& plan, std::vector<Axes::Access>* accesses) const {
  kernel::Builder builder(traits_);
  kernel::IndexAlgebra algebra(builder);
  if (accesses != nullptr) algebra.set_probing();
  std::vector<StageBuffer> buffers;
  for (const Instruction* x : emitter_.parameters())
    buffers.push_back({builder.Local(x->shape.byte_size())});
  for (const Instruction* x : emitter_.stage().outputs)
    buffers.push_back({builder.Local(x->shape.byte_size())});
  Nest nest(plan, algebra);
  emitter_.Emit(nest_, nest, algebra, buffers).IgnoreError();  // The final emission reports it.
  if (accesses != nullptr) {
    for (const Use& use : algebra.uses()) {
      Axes::Access& access = accesses->emplace_back(Dims(), use.kind);
      for (int32_t counter : nest.counters()) access.strides.push_back(use.index.FactorOf(counter));
    }
  }
  return EstimateCost(std::move(builder).Finish(1), traits_);
}

}  // namespace hlod::cpu
