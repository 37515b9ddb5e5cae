// Every threshold at which a pass starts or stops to pay. None of them decides what a module means,
// so any values give right results, and the tests turn them down to reach each path with small
// arrays. "Work" is what EstimateWork counts: about one scalar operation.

#ifndef HLOD_COMPILER_TARGET_PASS_TUNING_H_
#define HLOD_COMPILER_TARGET_PASS_TUNING_H_

#include <cstdint>

namespace hlod {

struct PassTuning {
  // What operations cost, counted in additions.
  struct Costs {
    int64_t costly_work = 12;       // How long a math function or a division takes,
    int64_t costly_code_size = 20;  // and how much code it is.
    int64_t scattered_work = 2;     // For each element of a gather or a transpose.
    int64_t scan_work = 4;          // For each element of a running reduction.
    int64_t products_per_work = 2;  // A library's product keeps its operands in registers.
  } costs;

  // A floating-point accumulator takes this many terms before it is emptied into a wider one, so
  // that a sum's error does not grow with its length.
  int64_t sum_block = 256;

  // Up to this many windows over one element of a select-and-scatter, the element asks each whether
  // it won. Beyond it, the windows scatter.
  int64_t max_window_overlaps = 27;

  // A convolution's dilated input is taken apart into phases. Up to this many along a
  // dimension, each is a convolution of its own. More become the features of one or two.
  int64_t max_convolution_phases = 4;

  struct Loops {
    // A larger constant would not fold inside the loop, and would be in the program twice.
    int64_t max_sunk_elements = 1024;

    // Unrolled iterations fuse, but each adds to the compile time.
    int64_t max_unrolled_iterations = 16;
    int64_t max_unrolled_code_size = 200;  // Of the elementwise operations of all iterations.
    int64_t max_unrolled_body = 200;       // Instructions.
    int64_t max_unrolled_table = 64;       // Elements of an array that the body slices.

    // A product that a loop sums up is taken after it, if adding to the total costs much more than
    // storing the factors.
    int64_t min_deferred_iterations = 8;
    int64_t min_deferred_elements = 1024;  // Of the total.
    int64_t min_total_over_factors = 8;    // In elements.
    int64_t max_stacked_bytes = 32 << 20;  // Of the factors of one loop.

    // A smaller array of stacked results is filled first, since it may live in registers.
    int64_t min_unfilled_bytes = 1024;

    // A value that would fuse is hoisted only if it has at most this many times its inputs'
    // elements, or if it is costly and no larger than the cache.
    int64_t max_hoisted_growth = 2;
    int64_t max_hoisted_costly_elements = 1 << 18;

    // A loop from `vmap` becomes a loop for each element if those fill a vector. Each of its
    // results then runs it anew.
    int64_t min_mapped_elements = 8;
    int64_t max_mapped_results = 3;
    int64_t max_mapped_body = 400;  // Instructions.

    // Doubling a body saves a copy of the state in each iteration.
    int64_t min_alternated_bytes = 32 << 10;
    int64_t min_alternated_iterations = 4;
    int64_t max_alternated_body = 200;  // Instructions.
  } loops;

  // An update takes the place of a pass over an array of this many elements, if it writes few of
  // them. A smaller array may live in registers.
  struct Updates {
    int64_t min_elements = 256;
    int64_t min_elements_per_written = 8;
  } updates;

  // Swapping a short last axis with the one before it costs small transposes.
  struct Rotation {
    int64_t min_elements = 4096;
    int64_t min_long_axis = 16;  // One vector.
    int64_t min_repeats = 8;     // How often a broadcast repeats what must be transposed.
  } rotation;

  struct Products {
    // Fewer multiplications than this fuse with their neighbours, which beats a library's call.
    int64_t min_library_multiplications = 513;
    int64_t max_counted_batch = 1;  // How many products of a batch count towards that.

    // So do products this shallow, or with this few results, for which it would mostly pack.
    int64_t max_fused_depth = 4;
    int64_t max_fused_results = 30;

    int64_t takes_f8 = 0;  // If 1, a GPU's library multiplies f8 as it is.

    // A small result of a deep product cannot be shared among threads, so its depth is.
    int64_t max_split_results = 8192;
    int64_t min_part_depth = 256;
    int64_t min_parts = 4;
    int64_t max_parts = 32;

    // Kernels multiply a matrix this large by a few rows: more of them if that spares storing the
    // matrix in another form, and their totals fit the registers.
    int64_t min_streamed_elements = 32 << 10;
    int64_t min_columns_per_row = 8;
    int64_t max_few_rows = 16;
    int64_t max_very_few_rows = 4;

    // With more rows, the library converts a narrow matrix of floats block by block, unless a wide
    // copy would stay in the cache.
    int64_t min_narrow_elements = 256 << 10;

    // It gets two operands of bf16 from this length of all three sides on, since the processor may
    // multiply them as they are.
    int64_t min_bf16_side = 32;

    // A matrix whose rows are short, and this many times as many, is transposed before a loop.
    int64_t max_short_row = 48;
    int64_t min_tallness = 8;
    int64_t max_transposed_bytes = 64 << 20;
  } products;

  // A reduction over leading dimensions is cut into parts for the threads.
  struct Reductions {
    int64_t min_elements = 16 * 1024;
    int64_t min_part_elements = 4096;  // Enough to hide the start of a task.
    int64_t min_part_terms = 16;       // So that the partial results are a small array.
    int64_t max_parts = 256;

    // Equal parts need no padding, so their number may be off the aim by this factor. Long padded
    // parts are a multiple of this many elements, which any kernel takes in whole vectors.
    int64_t max_divisor_distance = 4;
    int64_t part_alignment = 64;

    // A vector times a matrix with this many columns is shared out by columns instead. A matrix of
    // many rows needs more, since each thread then reads a narrow strip of it.
    int64_t min_shared_columns = 128;
    int64_t many_rows = 2048;
    int64_t min_shared_columns_of_many_rows = 1024;

    // A larger matrix comes from memory, which is fastest if each thread reads whole rows. It gets
    // parts of many rows, until those and its panels of columns are enough tasks.
    int64_t min_streamed_elements = 64 << 10;
    int64_t min_streamed_rows = 64;
    int64_t max_streamed_rows = 2048;
    int64_t panel_columns = 2048;
    int64_t streamed_tasks = 32;
    int64_t min_elements_of_many_parts = 4 << 20;  // Up to 8 parts are added where they are used.
  } reductions;

  // A scatter into a small array is cut into parts, each with a copy of that array.
  struct Scatters {
    int64_t max_parts = 64;
    int64_t min_part_windows = 8192;
    int64_t max_partial_bytes = 4 << 20;  // Of all copies together.

    // A copy is filled and read once more. For each of its elements, the part must have this much
    // work, counted in elements of windows, of which placing a window takes as long as several.
    int64_t min_work_per_element = 16;
    int64_t placing_work = 8;

    // A destination this small becomes the totals of a reduction, given enough updates.
    int64_t max_reduced_bytes = 128;
    int64_t min_reduced_updates = 64;

    // An f32 element that may get more updates than this is summed in f64.
    int64_t max_narrow_terms = 4096;
  } scatters;

  // Which values are computed where they are used, and which loops are merged.
  struct Fusion {
    int64_t max_expression_size = 160;  // Operations, counting each time one is lowered.
    int64_t max_unrolled_size = 72;     // The same, for the operand of a short reduction.

    // An array this small fits a register. As a constant, it becomes part of the code.
    int64_t max_tiny_elements = 16;
    int64_t max_joined_parts = 12;  // A longer concatenation is a list of copies.

    // An operand with at most one element for this many of the result is computed outside the loop.
    int64_t min_elements_per_hoisted = 8;

    // The most work for each element that is cheaper to do again than to store and load.
    int64_t max_repeated_scalar_work = 6;     // For a scalar with several users.
    int64_t max_repeated_work = 3;            // For an array with several users,
    int64_t max_repeated_read_percent = 125;  // if it loads no more than this share of its size.
    int64_t max_rebroadcast_work = 4;  // For index arithmetic that a broadcast reads many times.
    int64_t max_repadded_work = 0;     // For a pad that is read so. Its own test counts as 1.
    int64_t max_joined_work = 2;       // For a concatenation, which computes all of its parts.

    // A scatter of many short windows runs without vectors, so a kernel of their own computes its
    // indices and updates, if that takes more work than this for each.
    int64_t max_scalar_window = 3;
    int64_t min_stored_updates = 1024;
    int64_t max_scattered_work = 1;

    // A column that is read many times is stored from this length on, as it fills the cache badly.
    int64_t min_stored_column = 1024;

    // If 1, each user of a conversion to a wider type converts for itself.
    int64_t stores_narrow = 0;

    // A value this large is computed anew by each user, if its inputs are much smaller.
    int64_t min_recomputed_bytes = 32 << 20;
    int64_t min_recomputed_growth = 16;
    int64_t max_recomputed_work = 64;

    // Two loops that read the same array stay apart, if more than this of one's results could be
    // freed before the other starts.
    int64_t max_prolonged_bytes = 4 << 20;

    // An opt-barrier around less than this saves no memory worth the fusions that it prevents.
    int64_t min_barrier_bytes = 64 << 10;

    // These bound one kernel's compile time and its need for registers.
    int64_t max_members = 400;         // Instructions.
    int64_t max_outputs = 96;          // Most are left unstored once their users have joined.
    int64_t max_streams = 14;          // Arrays that one loop reads through,
    int64_t max_cached_elements = 64;  // not counting those as small as this.
    int64_t siblings_tried = 3;        // Earlier readers of an array, for a loop to merge with.

    // A reduction along rows gives its results one at a time. Work on them joins its loop only if
    // they are too few for a vector, or if it hides among this many terms for each operation.
    int64_t min_vectorized_results = 8;
    int64_t free_result_work = 2;
    int64_t terms_per_result_work = 8;

    // Kernels that differ only in where they slice an array share their code, unless the array is
    // smaller than this: it may then live in registers, which only a constant index can address.
    int64_t min_indexed_bytes = 257;

    // A loop of more instructions than this is never compiled to one kernel.
    int64_t max_embedded_instructions = 1500;
  } fusion;

  struct Tiles {
    int64_t max_operations = 96;
    int64_t min_bytes = 16 << 10;  // Of an operation's largest array. A smaller one stays in L1.
    int64_t bytes = 48 << 10;      // Of one tile of a group's largest array: the aim,
    int64_t max_bytes = 1 << 20;   // and the most.
    int64_t work = 200'000;        // Enough to hide the cost of starting a tile.
    int64_t ample = 64;            // Enough tiles for the threads of a large machine.

    int64_t line_bytes = 64;  // Of the cache.

    // Each tile of a product packs the other operand anew, unless that is small enough to keep.
    int64_t min_matrix_rows = 64;
    int64_t min_matrix_rows_if_kept = 24;
    int64_t max_kept_bytes = 1 << 20;
    int64_t min_narrow_rows = 256;  // Of a large narrow operand, where packing is much of the work.
    int64_t min_winograd_rows = 192;  // Each tile transforms the filter anew.

    // Of results that a group keeps alive for longer than they would be without it.
    int64_t max_prolonged_bytes = 8 << 20;

    // So much work stays out of tiles, unless there are this many. It would leave threads idle.
    int64_t min_count_if_costly = 32;
    int64_t costly_work = 2'000'000;

    // Equal tiles need one kernel, and a shorter last tile needs two. So the count may be off the
    // aim by these factors to be a divisor.
    int64_t max_fewer = 4;
    int64_t max_more = 8;
    int64_t max_count = 1 << 16;
    int64_t min_odd_count = 9;  // Fewer tiles share out well only if their number is even.

    // Uneven tiles have at least this many parts each, so that they come out nearly equal. With
    // that many vectors' worth, they are made of whole vectors.
    int64_t min_parts_per_tile = 4;
    int64_t vector_parts = 16;
  } tiles;

  // Sizes are those of a group's largest array.
  struct GpuTiles {
    // With a block for each tile. A loop over smaller arrays is better off as one kernel.
    int64_t min_block_bytes = 128 << 10;
    int64_t block_bytes = 8 << 10;       // Of one tile: the aim, which fits shared memory,
    int64_t least_bytes_in_block = 512;  // the least,
    int64_t max_block_bytes = 1 << 20;   // and the most.
    int64_t min_blocks = 64;

    // Tile after tile. The array must be this many times as large as the group's results.
    int64_t min_swept_bytes = 64 << 20;
    int64_t min_swept_saving = 8;
    int64_t swept_bytes = 16 << 20;  // Of one tile. A few of them fit the L2 cache of an A100.
    int64_t max_swept_count = 2048;
  } gpu_tiles;
};

}  // namespace hlod

#endif  // HLOD_COMPILER_TARGET_PASS_TUNING_H_
