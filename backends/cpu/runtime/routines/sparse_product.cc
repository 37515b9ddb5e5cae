#include "backends/cpu/runtime/routines/sparse_product.h"

#include <algorithm>
#include <complex>

namespace hlod::cpu {
namespace {

using enum ElementType;

struct Sizes {
  int64_t entries;
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

template <typename T, typename Index>
Step ProductStep(Sizes sizes, const Pointers& at) {
  return {[sizes, at](const Frame& frame) {
    const auto* values = reinterpret_cast<const T*>(frame.Resolve(at[0]));
    const auto* starts = reinterpret_cast<const Index*>(frame.Resolve(at[1]));
    const auto* positions = reinterpret_cast<const Index*>(frame.Resolve(at[2]));
    const auto* dense = reinterpret_cast<const T*>(frame.Resolve(at[3]));
    auto* result = reinterpret_cast<T*>(frame.Resolve(at[4]));
    const int64_t n = sizes.columns;
    const double cycles =
        static_cast<double>(sizes.entries + sizes.rows) * (3 + static_cast<double>(n) / 4);
    frame.ParallelRanges(sizes.rows, cycles, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        T* __restrict sums = result + row * n;
        std::fill_n(sums, n, T(0));
        const int64_t limit = std::min<int64_t>(starts[row + 1], sizes.entries);
        for (int64_t entry = std::max<int64_t>(starts[row], 0); entry < limit; ++entry) {
          const int64_t k = positions[entry];
          if (k < 0 || k >= sizes.depth) continue;
          for (int64_t j = 0; j < n; ++j) sums[j] += values[entry] * dense[k * n + j];
        }
      }
    });
    return absl::OkStatus();
  }};
}

// Null for a type that it lacks. Integers wrap.
template <typename Index>
auto StepFor(ElementType type) -> Step (*)(Sizes, const Pointers&) {
  switch (type) {
    case kF32:
      return ProductStep<float, Index>;
    case kF64:
      return ProductStep<double, Index>;
    case kC64:
      return ProductStep<std::complex<float>, Index>;
    case kC128:
      return ProductStep<std::complex<double>, Index>;
    case kS32:
      return ProductStep<uint32_t, Index>;
    case kS64:
      return ProductStep<uint64_t, Index>;
    default:
      return nullptr;
  }
}

bool Fits(const wire::LibraryCall& call) {
  auto is_row_major = [](const wire::Array& array) { return array.minor_to_major().empty(); };
  if (call.operands_size() != 4 || call.results_size() != 1 || !call.aliases().empty() ||
      !std::ranges::all_of(call.operands(), is_row_major) || !is_row_major(call.results(0))) {
    return false;
  }
  const Shape values = ShapeOf(call.operands(0));
  const Shape starts = ShapeOf(call.operands(1));
  const Shape dense = ShapeOf(call.operands(3));
  if (values.rank() != 1 || starts.rank() != 1 || dense.rank() < 1 || dense.rank() > 2)
    return false;
  return (starts.type() == kS32 || starts.type() == kS64) &&
         StepFor<int32_t>(values.type()) != nullptr &&
         ShapeOf(call.operands(2)) == values.WithType(starts.type()) &&
         dense.type() == values.type() &&
         ShapeOf(call.results(0)) ==
             Shape(values.type(), Join({starts.dim(0) - 1}, DimSpan(dense.dims()).subspan(1)));
}

}  // namespace

absl::Status CheckSparseProduct(const wire::LibraryCall& call) {
  if (Fits(call)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "takes values[s], row starts[m + 1], columns[s] and [k] or [k, n], and gives [m] or [m, n]");
}

LoadedStep LoadSparseProduct(const wire::LibraryCall& call, const CallContext& context) {
  const Shape values = ShapeOf(call.operands(0));
  const Shape dense = ShapeOf(call.operands(3));
  const Sizes sizes = {values.dim(0), call.results(0).sizes(0), dense.dim(0),
                       dense.rank() == 2 ? dense.dim(1) : 1};
  const bool is_narrow = ShapeOf(call.operands(1)).type() == kS32;
  return (is_narrow ? StepFor<int32_t>(values.type()) : StepFor<int64_t>(values.type()))(
      sizes, context.pointers);
}

}  // namespace hlod::cpu
