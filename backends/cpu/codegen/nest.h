// The loops of one stage on a CPU.

#ifndef HLOD_BACKENDS_CPU_CODEGEN_NEST_H_
#define HLOD_BACKENDS_CPU_CODEGEN_NEST_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/hlo/shape.h"
#include "compiler/kernel/index.h"
#include "compiler/kernel/long_sum.h"

namespace hlod::cpu {

// The elements that a stage visits. Trips along a serial dimension depend on each other.
struct IterationSpace {
  Dims sizes;
  std::vector<bool> serial;
  bool serial_outermost = false;  // As in a scatter; a reduction has them innermost.
  int64_t batches = 1;            // Equal runs of those outermost trips, which are independent.
  int64_t rows = 1;               // Of a scatter's destination, if each window lies within one.
  bool serial_vectorizes = false;
  bool splits_totals = false;  // A reduction whose every reducer has an identity.
  bool sums_floats = false;    // A reduction, of which at least one does.
  bool only_adds = false;      // A reduction, of which all add real numbers.
  int64_t reductions = 0;
  bool is_pinned = false;  // The sizes alone must decide the order of the serial iterations.
};

inline constexpr int64_t kLongKernelWork = 1 << 24;  // In elements.

// With LoopPlan::Totals::kByRow, the rows and the terms of a trip are each this times a power of
// two.
inline constexpr int kRowsTogether = 4;

struct LoopPlan {
  static constexpr int64_t kScalar = -1;

  // A reshape of the space, in which no axis mixes serial dimensions with others.
  Dims extents;
  std::vector<bool> serial;

  // The axes from the outermost loop inwards. The first `distributed` are flattened into tasks. The
  // vector axis is among those only if it is alone.
  Dims order;
  int64_t distributed = 0;
  int64_t outer = 0;  // How many loops Nest::Outer opens.

  // If no loop is distributed, a scatter's tasks may be this many stripes of its destination's
  // rows. A call then goes through all windows, and skips those outside its stripes.
  int64_t stripes = 1;

  int64_t vector_axis = kScalar;
  int lanes = 1;
  bool unrolled = false;

  // A reduction's innermost loop may take `step` terms a trip, with several totals side by side.
  enum class Totals : uint8_t {
    kOne,
    kByRow,    // The terms are a vector, and each lane of the vector axis has a vector of totals.
    kByTerm,   // Each term goes to a total of its own.
    kInPanel,  // See panels.h. The vector axis is the last loop but one, among the serial ones.
  };
  Totals totals = Totals::kOne;
  int step = 1;

  // How far a reduction prefetches its large arrays: in iterations of the innermost loop, and at
  // least in bytes.
  int64_t prefetched_iterations = 0;
  int64_t prefetched_bytes = 0;

  // Where a long sum empties its accumulators. The level counts from the first loop of Nest::Inner.
  std::optional<kernel::Blocking> blocking;

  // With uneven tiles, one plan is for the whole tiles and another for the last. Axis 0 counts
  // tiles, and axis 1 runs within one, over a part of an axis of the space.
  struct Tiles {
    int64_t first;         // The task of the first tile that this plan covers.
    int64_t stride;        // The extent of axis 1 in a whole tile,
    int64_t whole_extent;  // and in all tiles together.
  };
  std::optional<Tiles> uneven;

  int64_t TripsOf(int64_t axis) const;  // Not counting a last vector that is shorter.
  int64_t Tasks() const;
  Dims InnerTrips() const;  // Of each loop of Nest::Inner.
};

// Opens a plan's loops. A body may be called more than once: for whole vectors and for the rest, or
// for each trip of a loop that is unrolled.
class Nest {
 public:
  using Body = absl::FunctionRef<void()>;

  Nest(const LoopPlan& plan, kernel::IndexAlgebra& algebra)
      : plan_(plan),
        algebra_(algebra),
        indices_(plan.extents.size()),
        counters_(plan.extents.size(), kernel::kNone) {}

  void Outer(Body body);
  void Inner(Body body, const kernel::BlockedSums* sums = nullptr);

  // Opens the loops from one position in the plan's order up to another.
  void Open(int64_t level, int64_t limit, Body body);

  const kernel::Index& IndexAlong(int64_t axis) const { return indices_[axis]; }
  const LoopPlan& plan() const { return plan_; }
  const std::vector<int32_t>& counters() const { return counters_; }  // Each axis's loop index.
  const kernel::Index& task() const { return task_; }
  int lanes() const { return lanes_; }
  bool vectorizes_serial() const {
    return plan_.vector_axis != LoopPlan::kScalar && plan_.serial[plan_.vector_axis];
  }

  // Within Inner: calls `body` at the position of each total that this trip adds to.
  void ForEachTotal(absl::FunctionRef<void(int total)> body);

  // The present position in an array with the elements of the whole space, or of its axes that are
  // not serial. Axes whose loops are not open count as 0.
  kernel::Indices Coordinates(DimSpan sizes) const { return Position(sizes, true); }
  kernel::Indices IndependentCoordinates(DimSpan sizes) const { return Position(sizes, false); }

 private:
  void For(int64_t level, int64_t trips, absl::FunctionRef<void(const kernel::Index&)> body);
  void Trip(int64_t axis, const kernel::Index& trip, Body body);
  void Rest(int64_t axis, Body body);
  void UnevenTiles(Body body);
  kernel::Indices Position(DimSpan sizes, bool with_serial_axes) const;

  const LoopPlan& plan_;
  kernel::IndexAlgebra& algebra_;
  kernel::Indices indices_;
  std::vector<int32_t> counters_;
  kernel::Index task_;
  const kernel::BlockedSums* sums_ = nullptr;
  int lanes_ = 1;
  int terms_ = 1;  // Of this trip.
};

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_CODEGEN_NEST_H_
