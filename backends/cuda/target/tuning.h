#ifndef HLOD_BACKENDS_CUDA_TARGET_TUNING_H_
#define HLOD_BACKENDS_CUDA_TARGET_TUNING_H_

#include <cstdint>

#include "compiler/target/pass_tuning.h"

namespace hlod::cuda {

// When each schedule starts to pay. Tests lower these, to reach every schedule with small arrays.
struct Tuning {
  // A launch costs as much as many thousands of multiplications, so more products are fused. A
  // store and a load cost as much as dozens of operations, so more values are computed again.
  PassTuning passes = {.products = {.min_library_multiplications = 32'769, .max_counted_batch = 16},
                       .fusion = {.max_expression_size = 320,
                                  .max_repeated_work = 10,
                                  .max_repadded_work = 1,
                                  .max_scalar_window = 0,
                                  .stores_narrow = 1}};

  // Enough to keep the memory of an A100 or an H100 busy.
  int64_t ample_threads = 128 * 1024;

  // A thread that shares a reduction or a scan with others gets at least this many terms.
  int64_t min_terms = 4;

  // Several blocks share one result only if this many would, since that takes a second launch.
  int64_t min_parts = 4;
  int64_t max_parts = 1024;

  int64_t min_vectorized_elements = 32 * 1024;
  int64_t max_vectorized_code_size = 600;  // Of all lanes, since ptxas compiles each.
  int64_t min_transposed_side = 12;

  // Up to this many windows of a scatter are written one after another, in one launch.
  int64_t max_serial_windows = 32;

  // How many elements one block sorts in its shared memory; a power of two.
  int64_t sort_tile = 2048;
  int64_t min_radix_length = 16'385;  // From here on, the network takes more launches.

  // A loop runs in one block if its steps have no more work than this on average.
  int64_t max_embedded_work = 60'000;
  int64_t max_shared_array_bytes = 4096;  // There, an array this small lives in shared memory.

  // Loading a kernel or freeing memory may wait for all that runs, so one launch of such a loop
  // does about this many steps at most. Each takes a microsecond or more.
  int64_t max_steps_per_launch = 16 * 1024;

  // These are not thresholds. Tests of values turn the first off, and the simulator has no use for
  // the second.
  int64_t allows_tf32 = 1;
  int64_t assembles = 1;
};

}  // namespace hlod::cuda

#endif  // HLOD_BACKENDS_CUDA_TARGET_TUNING_H_
