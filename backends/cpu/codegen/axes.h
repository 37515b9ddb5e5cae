// What a schedule knows of a stage before it chooses its loops.

#ifndef HLOD_BACKENDS_CPU_CODEGEN_AXES_H_
#define HLOD_BACKENDS_CPU_CODEGEN_AXES_H_

#include <cstdint>
#include <vector>

#include "backends/cpu/codegen/cost_model.h"
#include "backends/cpu/codegen/emit_stage.h"
#include "backends/cpu/codegen/nest.h"

namespace hlod::cpu {

// A reshape of an iteration space, with no axis of extent 1 at first, and how each index that the
// body uses moves along its axes.
class Axes {
 public:
  struct Access {
    bool is_address() const { return kind == kernel::IndexAlgebra::Use::Kind::kAddress; }

    Dims strides;  // How far the index moves for one step along each axis.
    kernel::IndexAlgebra::Use::Kind kind;
  };

  explicit Axes(const IterationSpace& space);

  int64_t rank() const { return std::ssize(plan_.extents); }
  int64_t extent(int64_t axis) const { return plan_.extents[axis]; }
  bool is_serial(int64_t axis) const { return plan_.serial[axis]; }
  int64_t distributed() const { return plan_.distributed; }  // The leading axes that count tiles.
  const std::vector<Access>& accesses() const { return accesses_; }

  // Whether each load and store along the axis is of neighbouring elements or of just one.
  bool IsContiguous(int64_t axis) const;

  // Whether the body divides an index that moves along the axis.
  bool IsDivided(int64_t axis) const;

  // The loops in the order of the axes, but for the serial ones, which are all inside or all
  // outside, and the vector axis, which is the innermost of its kind.
  LoopPlan InOrder(bool serial_outermost, int64_t vector_axis, int lanes) const;

  // With the last two axes as one, along which the body then divides its index.
  Axes WithRowsJoined() const;

  // With leading axes that count the tiles. An uneven tiling gives two: see LoopPlan::uneven.
  std::vector<Axes> InTiles(const Tiling& tiling) const;

 private:
  friend class Probe;

  void MergeContiguous(bool serial_too);
  void MergeWithNext(int64_t axis);
  void Split(int64_t axis, int64_t outer_extent, int64_t inner_extent);

  LoopPlan plan_;  // Its order is not set.
  std::vector<Access> accesses_;
};

// Lowers one nest of a stage for a look, and throws the code away.
class Probe {
 public:
  // Does so once with scalar loops. The space must have several elements.
  Probe(const StageEmitter& emitter, int64_t nest, const kernel::Traits& traits);

  StageKind kind() const { return emitter_.stage().kind; }
  const IterationSpace& space() const { return space_; }
  const kernel::Traits& traits() const { return traits_; }
  const Axes& axes() const { return axes_; }  // Merged where every access allows it.
  const KernelCost& scalar_cost() const { return scalar_cost_; }

  // Of one lane, in a reduction or a scan of one array.
  int accumulator_bytes() const;

  KernelCost CostOf(const LoopPlan& plan) const { return Lower(plan, nullptr); }

 private:
  KernelCost Lower(const LoopPlan& plan, std::vector<Axes::Access>* accesses) const;

  const StageEmitter& emitter_;
  int64_t nest_;
  const kernel::Traits& traits_;
  IterationSpace space_;
  Axes axes_;
  KernelCost scalar_cost_;
};

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_CODEGEN_AXES_H_
