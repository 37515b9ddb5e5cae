#include "backends/cpu/runtime/routines/transpose.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "backends/cpu/runtime/routines/squares.h"
#include "compiler/hlo/shape.h"

namespace hlod::cpu {
namespace {

// A task is a block of about this many bytes, whose rows are at least a few cache lines long.
constexpr int64_t kBlockBytes = 32 << 10;
constexpr int64_t kBlockRowBytes = 256;
constexpr double kCyclesPerByte = 0.25;

struct Axis {
  int64_t size;
  int64_t from_stride;
  int64_t to_stride;
};

// Nearly equal pieces of an axis, which start at whole cache lines if the axis does.
struct Cut {
  Cut(int64_t size, int64_t aim, int64_t line)
      : size(size), count(std::max<int64_t>(size / aim, 1)), line(line) {}

  int64_t Start(int64_t piece) const {
    return piece == count ? size : size / line * piece / count * line;
  }

  int64_t size;
  int64_t count;
  int64_t line;
};

using MatrixFunction = void (*)(const char* from, int64_t from_stride, int64_t rows,
                                int64_t columns, char* to, int64_t to_stride);

template <typename T>
void TransposeBaseline(const char* from, int64_t from_stride, int64_t rows, int64_t columns,
                       char* to, int64_t to_stride) {
  TransposeMatrix(reinterpret_cast<const T*>(from), from_stride, rows, columns,
                  reinterpret_cast<T*>(to), to_stride);
}

template <typename T>
[[HLOD_AVX2]] void TransposeAvx2(const char* from, int64_t from_stride, int64_t rows,
                                 int64_t columns, char* to, int64_t to_stride) {
  TransposeMatrix(reinterpret_cast<const T*>(from), from_stride, rows, columns,
                  reinterpret_cast<T*>(to), to_stride);
}

template <typename T>
MatrixFunction ForIsa(Isa isa) {
  return isa.Has(Isa::kAvx2) ? TransposeAvx2<T> : TransposeBaseline<T>;
}

MatrixFunction FunctionFor(int64_t width, Isa isa) {
  if (width <= 2) return width == 1 ? ForIsa<uint8_t>(isa) : ForIsa<uint16_t>(isa);
  return width == 4 ? ForIsa<float>(isa) : ForIsa<double>(isa);
}

// A batch of matrices, whose columns are the operand's last axis and whose rows are the result's.
class TransposeStep {
 public:
  TransposeStep(Axis rows, Axis columns, std::vector<Axis> batch, int64_t width,
                const CallContext& context)
      : rows_(rows),
        columns_(columns),
        batch_(std::move(batch)),
        width_(width),
        across_(columns.size, Aim(rows.size), 64 / width),
        down_(rows.size, Aim(std::min(columns.size, Aim(rows.size))), 64 / width),
        transpose_(FunctionFor(width, context.isa)),
        pointers_(context.pointers) {
    for (const Axis& axis : batch_) matrices_ *= axis.size;
  }

  absl::Status Run(const Frame& frame) const {
    const auto bytes = static_cast<double>(matrices_ * rows_.size * columns_.size * width_);
    frame.ParallelRanges(matrices_ * across_.count * down_.count, bytes * kCyclesPerByte,
                         [&](int64_t begin, int64_t end) {
                           for (int64_t task = begin; task < end; ++task) RunTask(frame, task);
                         });
    return absl::OkStatus();
  }

 private:
  // The side of a block whose other side is at most that long.
  int64_t Aim(int64_t other) const {
    return std::max(kBlockRowBytes, kBlockBytes / other) / width_;
  }

  void RunTask(const Frame& frame, int64_t task) const {
    const int64_t down = task % down_.count;
    const int64_t across = task / down_.count % across_.count;
    const int64_t i = down_.Start(down);
    const int64_t j = across_.Start(across);
    int64_t from = i * rows_.from_stride + j;
    int64_t to = j * columns_.to_stride + i;
    int64_t matrix = task / down_.count / across_.count;
    for (const Axis& axis : std::views::reverse(batch_)) {
      from += matrix % axis.size * axis.from_stride;
      to += matrix % axis.size * axis.to_stride;
      matrix /= axis.size;
    }
    transpose_(frame.Resolve(pointers_[0]) + from * width_, rows_.from_stride,
               down_.Start(down + 1) - i, across_.Start(across + 1) - j,
               frame.Resolve(pointers_[1]) + to * width_, columns_.to_stride);
  }

  Axis rows_;
  Axis columns_;
  std::vector<Axis> batch_;
  int64_t matrices_ = 1;
  int64_t width_;
  Cut across_;
  Cut down_;
  MatrixFunction transpose_;
  Pointers pointers_;
};

}  // namespace

LoadedStep LoadTranspose(const wire::Transpose& transpose, const CallContext& context) {
  const Dims sizes(transpose.sizes().begin(), transpose.sizes().end());
  const Dims to_strides = RowMajorStrides(sizes);
  std::vector<Axis> axes;
  for (int i = 0; i < transpose.sizes_size(); ++i)
    axes.push_back({sizes[i], transpose.operand_strides(i), to_strides[i]});
  const Axis rows = axes.back();
  axes.pop_back();
  const auto contiguous = std::ranges::find(axes, 1, &Axis::from_stride);
  if (contiguous == axes.end()) return absl::DataLossError("a transpose is damaged");
  const Axis columns = *contiguous;
  axes.erase(contiguous);
  return StepOf(TransposeStep(rows, columns, std::move(axes), transpose.width(), context));
}

}  // namespace hlod::cpu
