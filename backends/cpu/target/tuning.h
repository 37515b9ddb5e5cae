// The thresholds of the CPU's schedules. Any values give right results, and the tests turn them
// down to reach each schedule with small arrays. A "node" is one operation of the kernel IR, a body
// is the hottest block of a stage that was lowered with scalar loops, and cycles are
// EstimateCost's.

#ifndef HLOD_BACKENDS_CPU_TARGET_TUNING_H_
#define HLOD_BACKENDS_CPU_TARGET_TUNING_H_

#include <cstdint>

#include "compiler/target/pass_tuning.h"

namespace hlod::cpu {

struct Tuning {
  PassTuning passes;

  // 0 leaves every kernel to LLVM's instruction selector, which compiles about half as fast.
  int64_t uses_own_selector = 1;

  // Threads.
  int64_t min_parallel_cycles = 12'000;  // Less is not worth handing to another thread.
  int64_t ample_tasks = 32;              // No further loop is shared out once there are this many.
  int64_t min_outer_tasks = 8;           // With fewer, a longer vector loop is shared out instead.
  int64_t min_parallel_join_work = 96'000;  // For a concatenation, whose parts must agree on tasks.
  int64_t stripes = 64;                     // Of a scatter's destination,
  int64_t min_striped_window = 128;         // if a window costs much more than skipping it.
  int64_t least_reported_cycles = 0;  // The runtime shares out only a step that claims enough.
  int64_t work_per_cycle = 8;         // Turns EstimateWork into cycles, for a tiled fusion.

  // Choosing the vector axis. Each candidate is lowered once more.
  int64_t axes_tried = 4;
  int64_t min_far_stride = 16;  // Elements between lanes that put each on a cache line of its own.
  int64_t max_inner_vector_trips = 3;  // Over such lanes, for their loop to stay innermost.
  int64_t min_joined_rows = 32;        // Short ones, for a vector to take several at a time.
  // Merging a vector's lanes takes as long as this many vectors of terms, for a plain reducer and
  // for an argmax. A longer row is vectorised without a look at other axes.
  int64_t vectors_per_merge = 4;
  int64_t vectors_per_argmax_merge = 32;

  // Several registers to a value give the core independent chains to overlap. Each costs compile
  // time, which only a run of enough cycles repays, and the larger the body the longer it must be.
  int64_t min_widened_cycles = 20'000;
  int64_t min_widened_reduction_cycles =
      500;  // A reduction waits on its accumulator, so gains more.
  int64_t max_widened_nodes = 200;
  int64_t long_run_cycles = 20'000'000;
  int64_t max_widened_nodes_of_long_run = 400;
  int64_t max_tiny_nodes = 16;  // Such a body is widened twice as far.

  // A light reduction spends its time waiting on its accumulator or merging lanes.
  int64_t max_light_nodes = 24;
  int64_t min_light_cycles = 4'000;
  int64_t min_terms_per_accumulator = 16;
  int64_t max_short_row_vectors = 16;  // Several such rows are reduced together,
  int64_t max_tiny_row_vectors = 4;    // and of these, a whole vector's worth,
  int64_t max_nodes_of_rows = 192;     // as far as the copies of the body stay this small.

  // A reduction of an array this large prefetches it, so many bytes or rows ahead.
  int64_t min_streamed_bytes = 64 << 10;
  int64_t prefetched_bytes = 4096;
  int64_t prefetched_rows = 32;

  // See panels.h. The totals of a panel should stay in the L1 cache.
  int64_t block_rows = 8;
  int64_t panel_columns = 2048;
  int64_t max_panel_totals = 6144;
  int64_t max_panel_blocks = 512;  // Each is one term of a total, so more would be inaccurate.

  // A loop becomes one kernel if calling each stage would cost as much as running it.
  int64_t max_embedded_work = 40'000;
  int64_t max_median_embedded_work = 2'000;
  int64_t max_local_bytes = 256;  // There, an array this small lives in registers,
  // which only constant indices can address, so the loops over it are written out.
  int64_t max_unrolled_iterations = 16;
  int64_t max_unrolled_nodes = 320;
  int64_t min_vectorized_elements = 4;
  int64_t min_reloaded_bytes = 32;  // An array that the loop only reads stays in memory.

  bool RepaysWidening(int64_t body_nodes, double cycles, bool reduces) const {
    const bool is_long = cycles > static_cast<double>(long_run_cycles);
    return body_nodes <= (is_long ? max_widened_nodes_of_long_run : max_widened_nodes) &&
           cycles >=
               static_cast<double>(reduces ? min_widened_reduction_cycles : min_widened_cycles);
  }
};

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_TARGET_TUNING_H_
