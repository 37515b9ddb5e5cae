// The threads of one launch, as a schedule sees them.

#ifndef HLOD_BACKENDS_CUDA_CODEGEN_GRID_H_
#define HLOD_BACKENDS_CUDA_CODEGEN_GRID_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/kernel/array.h"
#include "compiler/kernel/index.h"

namespace hlod::cuda {

inline constexpr int64_t kThreads = 256;  // Of every block.
inline constexpr int64_t kWarp = 32;

// Of a block's shared memory, Grid::Exchange may take the first of these.
inline constexpr int64_t kExchangeBytes = 24 << 10;
inline constexpr int64_t kSharedBytes = 48 << 10;

using Types = std::vector<ElementType>;

// Room in a buffer for `count` times an element of each type, as a kernel holds it: unrounded.
class Slots {
 public:
  static int64_t Bytes(const Types& types, int64_t count);

  Slots(kernel::IndexAlgebra& algebra, kernel::BufferId buffer, Types types, int64_t count)
      : algebra_(algebra), buffer_(buffer), types_(std::move(types)), count_(count) {}

  kernel::Elements Load(const kernel::Index& slot) const;
  void Store(const kernel::Index& slot, const kernel::Elements& values) const;

 private:
  void ForEachArray(absl::FunctionRef<void(const kernel::Array&, ElementType)> visit) const;

  kernel::IndexAlgebra& algebra_;
  kernel::BufferId buffer_;
  Types types_;
  int64_t count_;
};

class Grid {
 public:
  using Body = absl::FunctionRef<void(const kernel::Index&)>;

  // In a grid of one block, that block does the work of each in turn.
  explicit Grid(kernel::IndexAlgebra& algebra, bool is_one_block = false, kernel::Index tile = 0)
      : algebra_(algebra), is_one_block_(is_one_block), tile_(std::move(tile)) {}

  kernel::IndexAlgebra& algebra() const { return algebra_; }
  kernel::Builder& builder() const { return algebra_.builder(); }
  kernel::Index thread() const { return algebra_.Atom(builder().Thread(), {0, kThreads - 1}); }

  // Which of ScheduleRequest::tiles the grid computes.
  const kernel::Index& tile() const { return tile_; }

  // Keeps Exchange off the start of shared memory. A block takes only what it uses, and the less
  // that is, the more blocks run at once.
  void ReserveShared(int64_t bytes) { reserved_bytes_ = bytes; }

  // How many the launch needs.
  int64_t blocks() const { return blocks_; }

  // A launch calls one of these once, with a positive count. The second may leave threads out.
  void ForEachBlock(int64_t count, Body body);
  void ForEachThread(int64_t count, Body body);

  // Runs `body` in the threads where the index, which is not negative, is below `limit`. It gets
  // an equal index that is known to be so.
  void IfBelow(const kernel::Index& index, int64_t limit, Body body) const;

  // Shared memory, which takes the place of the last call's. All threads must come here.
  Slots Exchange(const Types& types, int64_t count);

  // The values of the thread with that number in this warp, all of whose threads must come here.
  kernel::Elements ReadThread(kernel::Elements values, kernel::Value thread) const;

  // Gives each thread the merged values of those in its warp whose numbers differ from its own
  // only in the bits from `low` up to `high`, which are powers of two. That one is excluded.
  using Merge =
      absl::FunctionRef<kernel::Elements(const kernel::Elements&, const kernel::Elements&)>;
  kernel::Elements MergeInWarp(kernel::Elements values, int64_t low, int64_t high,
                               Merge merge) const;

 private:
  kernel::IndexAlgebra& algebra_;
  bool is_one_block_;
  kernel::Index tile_;
  bool has_exchanged_ = false;
  int64_t reserved_bytes_ = 0;
  int64_t blocks_ = 1;
};

}  // namespace hlod::cuda

#endif  // HLOD_BACKENDS_CUDA_CODEGEN_GRID_H_
