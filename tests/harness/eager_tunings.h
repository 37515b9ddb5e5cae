// Tunings that take every pass and every schedule as soon as the sizes allow it, so that the small
// arrays which the interpreter can check reach the code for large ones.

#ifndef HLOD_TESTS_HARNESS_EAGER_TUNINGS_H_
#define HLOD_TESTS_HARNESS_EAGER_TUNINGS_H_

#include "backends/cpu/target/tuning.h"
#include "backends/cuda/target/tuning.h"

namespace hlod {

inline constexpr PassTuning kEagerPasses = {
    .sum_block = 2,
    .max_convolution_phases = 2,
    .loops = {.max_sunk_elements = 4,
              .max_unrolled_iterations = 2,
              .min_deferred_iterations = 2,
              .min_deferred_elements = 1,
              .min_total_over_factors = 0,
              .min_unfilled_bytes = 1,
              .min_mapped_elements = 1,
              .min_alternated_bytes = 1,
              .min_alternated_iterations = 2},
    .updates = {.min_elements = 1, .min_elements_per_written = 1},
    .rotation = {.min_elements = 1, .min_long_axis = 1, .min_repeats = 1},
    .products = {.min_library_multiplications = 1,
                 .max_fused_depth = 2,
                 .max_fused_results = 6,
                 .min_part_depth = 1,
                 .min_parts = 2,
                 .max_parts = 5,
                 .min_streamed_elements = 16,
                 .min_columns_per_row = 2,
                 .max_few_rows = 5,
                 .max_very_few_rows = 2,
                 .min_narrow_elements = 1,
                 .min_bf16_side = 1,
                 .max_short_row = 8,
                 .min_tallness = 0},
    .reductions = {.min_elements = 1,
                   .min_part_elements = 1,
                   .min_part_terms = 2,
                   .max_parts = 5,
                   .min_shared_columns = 16,
                   .min_streamed_elements = 256,
                   .min_streamed_rows = 4},
    .scatters = {.max_parts = 5,
                 .min_part_windows = 1,
                 .min_work_per_element = 1,
                 .placing_work = 1 << 20,
                 .max_reduced_bytes = 16,
                 .min_reduced_updates = 1,
                 .max_narrow_terms = 1},
    .fusion = {.max_expression_size = 12,
               .max_unrolled_size = 12,
               .max_repadded_work = 1,
               .min_stored_updates = 8,
               .min_stored_column = 1,
               .stores_narrow = 1,
               .min_recomputed_bytes = 256,
               .min_recomputed_growth = 2,
               .max_prolonged_bytes = 1024,
               .min_barrier_bytes = 0,
               .max_members = 24,
               .max_outputs = 4,
               .max_streams = 4,
               .max_cached_elements = 0},
    .tiles = {.min_bytes = 1,
              .bytes = 1024,
              .work = 64,
              .ample = 5,
              .line_bytes = 8,
              .min_matrix_rows = 1,
              .min_matrix_rows_if_kept = 1,
              .min_narrow_rows = 1,
              .min_winograd_rows = 1,
              .min_count_if_costly = 1,
              .max_fewer = 1,
              .max_more = 1},
    .gpu_tiles = {.min_block_bytes = 1,
                  .block_bytes = 256,
                  .least_bytes_in_block = 1,
                  .min_blocks = 2,
                  .min_swept_bytes = 64,
                  .min_swept_saving = 1,
                  .swept_bytes = 128,
                  .max_swept_count = 6},
};

// The runtime drives every loop, and shares every step among its threads.
inline constexpr cpu::Tuning kEagerCpuTuning = {
    .passes = kEagerPasses,
    .min_parallel_cycles = 0,
    .min_parallel_join_work = 0,
    .stripes = 5,
    .min_striped_window = 1,
    .least_reported_cycles = 1'000'000,
    .min_joined_rows = 2,
    .min_widened_cycles = 0,
    .min_widened_reduction_cycles = 0,
    .min_light_cycles = 0,
    .min_terms_per_accumulator = 1,
    .min_streamed_bytes = 0,
    .block_rows = 3,
    .panel_columns = 48,
    .max_embedded_work = -1,
};

inline constexpr cuda::Tuning kEagerGpuTuning = {
    .passes = kEagerPasses,
    .ample_threads = 4096,
    .min_terms = 1,
    .min_vectorized_elements = 1,
    .min_transposed_side = 2,
    .max_serial_windows = 1,
    .sort_tile = 4,
    .min_radix_length = 24,
    .max_embedded_work = -1,
};

}  // namespace hlod

#endif  // HLOD_TESTS_HARNESS_EAGER_TUNINGS_H_
