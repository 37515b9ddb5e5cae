#include "backends/cpu/runtime/routines/matrix_product.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <utility>

#include "backends/cpu/runtime/float_mode.h"
#include "backends/cpu/runtime/routines/gemm.h"
#include "backends/cpu/runtime/routines/narrow_gemm.h"
#include "backends/cpu/runtime/routines/winograd.h"
#include "compiler/hlo/element_type.h"

namespace hlod::cpu {
namespace {

constexpr double kCyclesBetweenPolls = 300e6;
constexpr double kMinCyclesForSpares = 500e3;
constexpr int64_t kPiecesPerThread = 8;

struct Span {
  int64_t begin;
  int64_t end;
};

// Piece `index` of `pieces`, cut at multiples of `grain`.
Span Piece(int64_t size, int64_t grain, int64_t pieces, int64_t index) {
  const int64_t grains = (size + grain - 1) / grain;
  return {std::min(size, grains * index / pieces * grain),
          std::min(size, grains * (index + 1) / pieces * grain)};
}

class MatrixProductStep {
 public:
  MatrixProductStep(const wire::MatrixProduct& product, const CallContext& context)
      : product_(product),
        sizes_(SizesOf(product_)),
        pointers_(context.pointers),
        width_(ByteWidth(static_cast<ElementType>(product_.type()))),
        multiply_(GemmFor(static_cast<ElementType>(product_.type()), context.isa)),
        isa_(context.isa),
        kept_(context.kept_slots),
        kept_bytes_per_thread_(context.kept->bytes()),
        kept_slots_per_thread_(context.kept->slot_count()) {
    for (const auto& axis : product_.lhs_rows()) row_axes_.emplace_back(axis.size(), axis.stride());
    for (const auto& axis : product_.lhs_depth())
      depth_axes_.emplace_back(axis.size(), axis.stride());
    cycles_ = static_cast<double>(sizes_.batch * sizes_.rows * product_.columns()) *
              static_cast<double>(sizes_.depth * width_) / 64;
    if (product_.has_narrow()) {
      const auto lhs = static_cast<ElementType>(product_.narrow().lhs_type());
      const auto rhs = static_cast<ElementType>(product_.narrow().rhs_type());
      const NarrowGemm narrow(static_cast<ElementType>(product_.type()), lhs, rhs, isa_);
      multiply_ = narrow;
      lhs_width_ = ByteWidth(lhs);
      rhs_width_ = ByteWidth(rhs);
      uses_amx_ = narrow.uses_amx();
      if (uses_amx_) cycles_ /= AmxGemm::kSpeedUp;
    }
  }

  absl::Status Run(const Frame& frame) const {
    const int64_t rows = sizes_.batch * sizes_.rows;
    const int64_t columns = product_.columns();
    const int64_t share = frame.tiles.ShareOf(rows);
    const Span own = {frame.tile * share, std::min((frame.tile + 1) * share, rows)};
    if (frame.tasks != nullptr)
      frame.ReportTasks(
          sizes_.batch * CeilDiv(sizes_.rows, row_grain()) * CeilDiv(columns, kMaxPanelColumns),
          cycles_);
    if (product_.has_winograd() && TryWinograd(frame, own)) return absl::OkStatus();

    const int64_t threads =
        std::min<int64_t>(frame.threads(), static_cast<int64_t>(cycles_ / frame.grain));
    const int64_t pieces =
        std::max<int64_t>(threads, 1) *
        (1 + static_cast<int64_t>(cycles_ / kCyclesBetweenPolls / frame.threads()));
    if (frame.pool == nullptr || pieces == 1) {
      Multiply(frame, frame.thread, own, {0, columns});
      return absl::OkStatus();
    }

    const auto [down, across] = CutInto(pieces);
    const int64_t grain = sizes_.batch >= pieces ? sizes_.rows : row_grain();
    frame.pool->ParallelFor(down * across, [&](int64_t piece, int thread) {
      if (frame.cancel->load(std::memory_order_relaxed)) return;
      Multiply(frame, thread, Piece(rows, grain, down, piece / across),
               Piece(columns, column_grain(), across, piece % across));
    });
    return absl::OkStatus();
  }

 private:
  struct Cut {
    int64_t down;
    int64_t across;
  };

  // Pieces are multiples of these.
  int64_t row_grain() const { return uses_amx_ ? AmxGemm::kSide : kTileRows; }
  int64_t column_grain() const { return uses_amx_ ? AmxGemm::kSide : 16; }

  // Into at least that many pieces.
  Cut CutInto(int64_t pieces) const {
    const int64_t rows = sizes_.batch * sizes_.rows;
    const int64_t columns = product_.columns();
    // Each piece packs its columns of the right operand, so cut those while pieces stay wide.
    int64_t across = 1;
    if (sizes_.batch < pieces) {
      for (int64_t count = 2; count <= pieces; ++count) {
        if (pieces % count == 0 && 4 * columns / count >= rows / (pieces / count) &&
            columns >= 2 * column_grain() * count)
          across = count;
      }
    }
    int64_t down = pieces / across;
    // Spare pieces let a thread help one whose core is slower or shared, if they pack no more.
    const bool has_spares =
        kept_.count == 0 && !uses_amx_ && cycles_ >= pieces * kMinCyclesForSpares;
    while (has_spares && down * across < kPiecesPerThread * pieces) {
      const int64_t least = (rows / down <= kVeryFewRows ? 8 : 2) * kMaxPanelColumns;
      if (rows / down <= kFewRows && columns % (2 * across * least) == 0) {
        across *= 2;
      } else if (rows / down >= 2 * kFewRows && (sizes_.batch == 1 || sizes_.batch >= 2 * down) &&
                 std::min(columns / across, sizes_.depth) < 512) {
        down *= 2;
      } else {
        break;
      }
    }
    return {down, across};
  }

  // Returns false where the direct method is faster, or must give the result.
  bool TryWinograd(const Frame& frame, Span rows) const {
    const int64_t height = product_.winograd().height();
    const int64_t width = product_.winograd().width();
    const int64_t pixels = height * width;
    if (!isa_.Has(Isa::kAvx2) || rows.begin % pixels != 0 || rows.end % pixels != 0) return false;
    auto floats = [&](int i) { return reinterpret_cast<float*>(frame.Resolve(pointers_[i])); };
    const int64_t channels = sizes_.depth / 9;
    const Winograd winograd = {
        .images = (rows.end - rows.begin) / pixels,
        .height = height,
        .width = width,
        .channels = channels,
        .features = product_.columns(),
        .input = floats(0) + rows.begin / pixels * (height + 2) * (width + 2) * channels,
        .filter = floats(1),
        .output = floats(2) + rows.begin * product_.columns()};
    if (!winograd.Pays() || 2 * winograd.TaskCount() < frame.threads()) return false;
    std::atomic<bool> is_finite = true;
    frame.ParallelRanges(winograd.TaskCount(), cycles_, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end && is_finite; ++task) {
        if (!winograd.RunTask(task, isa_)) is_finite = false;
      }
    });
    return is_finite;
  }

  // Where `thread` keeps the right operand of one matrix of the batch, if anywhere.
  Gemm::Kept KeptFor(const Frame& frame, int thread, int64_t matrix) const {
    if (kept_.count == 0) return {};
    const int64_t slot = matrix % kept_.count;
    return {.memory = frame.kept_memory + thread * kept_bytes_per_thread_ + kept_.offset +
                      slot * kept_.bytes,
            .bytes = kept_.bytes,
            .label = &frame.kept_labels[thread * kept_slots_per_thread_ + kept_.first + slot],
            .version = product_.rhs_is_loop_invariant() ? frame.looping : frame.tiling};
  }

  // `rows` counts through the whole batch.
  void Multiply(const Frame& frame, int thread, Span rows, Span columns) const {
    const wire::MatrixProduct& p = product_;
    if (columns.begin == columns.end) return;
    // Setting the mode takes as long as a small product. Narrow types are converted without it.
    const ScopedFloatMode mode(p.has_narrow() ? ScopedFloatMode::kStandard
                                              : ScopedFloatMode::kFlushSubnormals);
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t first = row % sizes_.rows;
      const int64_t count = std::min(rows.end - row, sizes_.rows - first);
      int64_t lhs = 0;
      int64_t rhs = columns.begin * p.rhs_column_stride();
      int64_t result = first * p.result_row_stride() + columns.begin;
      int64_t matrix = row / sizes_.rows;
      for (int dim = p.batch_size() - 1; dim >= 0; matrix /= p.batch(dim--).size()) {
        const int64_t index = matrix % p.batch(dim).size();
        lhs += index * p.batch(dim).lhs_stride();
        rhs += index * p.batch(dim).rhs_stride();
        result += index * p.batch(dim).result_stride();
      }
      const char* b = frame.Resolve(pointers_[1]) + rhs * rhs_width_;
      const int64_t width = columns.end - columns.begin;
      Region next;  // The start of the neighbouring piece, which is likely this thread's next.
      if (columns.end + width <= p.columns()) {
        next = BlockOf(b, rhs_width_,
                       {sizes_.depth, 2 * width, p.rhs_depth_stride(), p.rhs_column_stride()}, 0,
                       kMaxDepth, width, kBlockBytes / sizeof(float));
      }
      multiply_({
          .first_row = first,
          .rows = count,
          .columns = width,
          .depth = sizes_.depth,
          .a = frame.Resolve(pointers_[0]) + lhs * lhs_width_,
          .a_rows = row_axes_,
          .a_depth = depth_axes_,
          .b = b,
          .b_depth_stride = p.rhs_depth_stride(),
          .b_column_stride = p.rhs_column_stride(),
          .c = frame.Resolve(pointers_[2]) + result * width_,
          .c_row_stride = p.result_row_stride(),
          .is_pinned = p.pinned(),
          .next = next,
          .kept = KeptFor(frame, thread, row / sizes_.rows),
      });
      row += count;
    }
  }

  wire::MatrixProduct product_;
  ProductSizes sizes_;
  std::vector<Pointer> pointers_;
  int64_t width_;
  int64_t lhs_width_ = width_;
  int64_t rhs_width_ = width_;
  std::function<void(const Gemm&)> multiply_;
  Isa isa_;
  KeptSlots kept_;
  int64_t kept_bytes_per_thread_;
  int64_t kept_slots_per_thread_;
  std::vector<Axis> row_axes_;
  std::vector<Axis> depth_axes_;
  bool uses_amx_ = false;
  double cycles_ = 0;
};

}  // namespace

ProductSizes SizesOf(const wire::MatrixProduct& product) {
  ProductSizes sizes;
  for (const auto& axis : product.batch()) sizes.batch *= axis.size();
  for (const auto& axis : product.lhs_rows()) sizes.rows *= axis.size();
  for (const auto& axis : product.lhs_depth()) sizes.depth *= axis.size();
  return sizes;
}

LoadedStep LoadMatrixProduct(const wire::MatrixProduct& product, const CallContext& context) {
  return StepOf(MatrixProductStep(product, context));
}

}  // namespace hlod::cpu
