#include <algorithm>

#include "compiler/base/status_macros.h"
#include "compiler/hlo/strided_copy.h"
#include "compiler/interpreter/operations.h"
#include "compiler/interpreter/scalar_function.h"

namespace hlod::interpreter {
namespace {

StridedView RowMajor(const Literal& array) { return StridedView::RowMajor(array.shape().dims()); }

// An index of any integer type. A u64 that does not fit is out of range either way.
int64_t IndexAt(const Literal& indices, int64_t position) {
  const int64_t index = indices.GetInt(position);
  return index < 0 && IsUnsigned(indices.shape().type()) ? INT64_MAX : index;
}

// The slice of `array` with these sizes whose start is nearest to `starts`.
StridedView ClampedSlice(const Literal& array, DimSpan sizes, Operands starts) {
  StridedView view = RowMajor(array);
  for (int64_t dim = 0; dim < std::ssize(sizes); ++dim) {
    const int64_t last = array.shape().dim(dim) - sizes[dim];
    view.offset += std::clamp<int64_t>(IndexAt(starts[dim], 0), 0, last) * view.strides[dim];
  }
  return view;
}

int64_t DivideRoundingUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Pairs each window of a gather's result or a scatter's updates with one in the operand.
class IndexedWindows {
 public:
  IndexedWindows(const IndexingDims& dims, const Shape& operand, const Literal& indices,
                 const Shape& windows)
      : dims_(dims), indices_(indices), extents_(operand.rank(), 1) {
    const Dims kept = OtherDims(operand.rank(), Join(dims.collapsed, dims.operand_batching));
    const Dims batch_dims = OtherDims(windows.rank(), dims.window);
    const Dims window_strides = RowMajorStrides(windows.dims());
    const Dims index_strides = RowMajorStrides(indices.shape().dims());
    const int64_t index_rank = indices.shape().rank();
    sizes_ = Pick(windows.dims(), dims.window);
    for (size_t i = 0; i < kept.size(); ++i) extents_[kept[i]] = sizes_[i];
    batch_sizes_ = Pick(windows.dims(), batch_dims);
    operand_strides_ = Pick(RowMajorStrides(operand.dims()), kept);
    window_strides_ = Pick(window_strides, dims.window);
    window_starts_.strides = Pick(window_strides, batch_dims);
    index_vectors_.strides = Pick(index_strides, OtherDims(index_rank, {dims.index_vector_dim}));
    if (dims.index_vector_dim < index_rank) index_step_ = index_strides[dims.index_vector_dim];
  }

  const Dims& batch_sizes() const { return batch_sizes_; }
  const Dims& sizes() const { return sizes_; }
  const Dims& extents() const { return extents_; }  // Of a window, by dimension of the operand.

  // Where the window of one batch index asks to start in the operand.
  Dims Start(DimSpan batch) const {
    Dims start(extents_.size(), 0);
    const int64_t vector = index_vectors_.PositionOf(batch);
    for (int64_t i = 0; i < std::ssize(dims_.index_map); ++i) {
      start[dims_.index_map[i]] = IndexAt(indices_, vector + i * index_step_);
    }
    for (size_t i = 0; i < dims_.operand_batching.size(); ++i) {
      const int64_t dim = dims_.indices_batching[i];
      start[dims_.operand_batching[i]] = batch[dim > dims_.index_vector_dim ? dim - 1 : dim];
    }
    return start;
  }

  StridedView InOperand(int64_t offset) const { return {offset, operand_strides_}; }
  StridedView InWindows(DimSpan batch) const {
    return {window_starts_.PositionOf(batch), window_strides_};
  }

 private:
  const IndexingDims& dims_;
  const Literal& indices_;
  Dims extents_;
  Dims sizes_;
  Dims batch_sizes_;
  Dims operand_strides_;
  Dims window_strides_;
  StridedView window_starts_;
  StridedView index_vectors_;
  int64_t index_step_ = 0;
};

}  // namespace

Literal Bitcast(const Instruction& instruction, const Literal& operand) {
  return FromLayoutOrder(ToLayoutOrder(operand, instruction.operand(0)->shape), instruction.shape);
}

Literal Broadcast(const Instruction& instruction, const Literal& operand) {
  const Dims strides = RowMajorStrides(operand.shape().dims());
  StridedView view{0, Dims(instruction.shape.rank(), 0)};
  for (size_t i = 0; i < strides.size(); ++i) view.strides[instruction.dimensions[i]] = strides[i];
  return ReadStrided(instruction.shape.dims(), operand, view);
}

Literal Reverse(const Instruction& instruction, const Literal& operand) {
  StridedView view = RowMajor(operand);
  for (int64_t dim : instruction.dimensions) {
    view.offset += (operand.shape().dim(dim) - 1) * view.strides[dim];
    view.strides[dim] = -view.strides[dim];
  }
  return ReadStrided(instruction.shape.dims(), operand, view);
}

Literal Slice(const Instruction& instruction, const Literal& operand) {
  StridedView view = RowMajor(operand);
  for (int64_t dim = 0; dim < operand.shape().rank(); ++dim) {
    const SliceDim& range = instruction.attributes().slice[dim];
    view.offset += range.start * view.strides[dim];
    view.strides[dim] *= range.stride;
  }
  return ReadStrided(instruction.shape.dims(), operand, view);
}

Literal Pad(const Instruction& instruction, Operands operands) {
  const Shape& shape = instruction.shape;
  const Literal& operand = operands[0];
  Literal result = ReadStrided(shape.dims(), operands[1], {0, Dims(shape.rank(), 0)});
  StridedView from = RowMajor(operand);
  StridedView to = RowMajor(result);
  Dims surviving;
  for (int64_t dim = 0; dim < shape.rank(); ++dim) {
    // Element i lands at low + i * step, and negative padding cuts elements from the ends.
    const auto [low, high, interior] = instruction.attributes().padding[dim];
    const int64_t step = interior + 1;
    const int64_t first = DivideRoundingUp(std::max<int64_t>(-low, 0), step);
    const int64_t end =
        operand.shape().dim(dim) - DivideRoundingUp(std::max<int64_t>(-high, 0), step);
    if (first >= end) return result;
    surviving.push_back(end - first);
    from.offset += first * from.strides[dim];
    to.offset += (low + first * step) * to.strides[dim];
    to.strides[dim] *= step;
  }
  CopyStrided(surviving, operand, from, result, to);
  return result;
}

Literal Concatenate(const Instruction& instruction, Operands operands) {
  const int64_t dim = instruction.dimensions[0];
  Literal result(instruction.shape);
  StridedView to = RowMajor(result);
  for (const Literal& operand : operands) {
    CopyStrided(operand.shape().dims(), operand, RowMajor(operand), result, to);
    to.offset += operand.shape().dim(dim) * to.strides[dim];
  }
  return result;
}

Literal DynamicSlice(const Instruction& instruction, Operands operands) {
  const Dims& sizes = instruction.shape.dims();
  return ReadStrided(sizes, operands[0], ClampedSlice(operands[0], sizes, operands.subspan(1)));
}

Literal DynamicUpdateSlice(Operands operands) {
  Literal result = operands[0];
  const Literal& update = operands[1];
  const Dims& sizes = update.shape().dims();
  CopyStrided(sizes, update, RowMajor(update), result,
              ClampedSlice(result, sizes, operands.subspan(2)));
  return result;
}

Literal Gather(const Instruction& instruction, Operands operands) {
  const Literal& operand = operands[0];
  const Shape& shape = operand.shape();
  Literal result(instruction.shape);
  if (shape.element_count() == 0 || instruction.shape.element_count() == 0) return result;
  const IndexedWindows windows(instruction.attributes().indexing, shape, operands[1],
                               instruction.shape);
  const StridedView whole = RowMajor(operand);
  for (Odometer batch(windows.batch_sizes()); !batch.done(); batch.Next()) {
    Dims start = windows.Start(*batch);
    for (int64_t dim = 0; dim < shape.rank(); ++dim) {
      start[dim] = std::clamp<int64_t>(start[dim], 0, shape.dim(dim) - windows.extents()[dim]);
    }
    CopyStrided(windows.sizes(), operand, windows.InOperand(whole.PositionOf(start)), result,
                windows.InWindows(*batch));
  }
  return result;
}

Result Scatter(const Instruction& instruction, Operands operands, const CancelFlag* cancel) {
  const int64_t count = std::ssize(operands) / 2;
  const Operands updates = operands.last(count);
  const Shape& shape = operands[0].shape();
  std::vector<Literal> results(operands.begin(), operands.begin() + count);
  if (updates[0].shape().element_count() == 0) return ArrayOrTuple(std::move(results));
  const IndexedWindows windows(instruction.attributes().indexing, shape, operands[count],
                               updates[0].shape());
  const StridedView whole = RowMajor(operands[0]);
  ScalarFunction combine(*instruction.called[0], cancel);
  for (Odometer batch(windows.batch_sizes()); !batch.done(); batch.Next()) {
    const Dims start = windows.Start(*batch);
    bool fits = true;
    for (int64_t dim = 0; dim < shape.rank(); ++dim) {
      fits &= start[dim] >= 0 && start[dim] <= shape.dim(dim) - windows.extents()[dim];
    }
    if (!fits) continue;
    const StridedView from = windows.InWindows(*batch);
    const StridedView to = windows.InOperand(whole.PositionOf(start));
    for (Odometer index(windows.sizes()); !index.done(); index.Next()) {
      const int64_t target = to.PositionOf(*index);
      for (int64_t k = 0; k < count; ++k) {
        combine.argument(k) = results[k].Get(target);
        combine.argument(count + k) = updates[k].Get(from.PositionOf(*index));
      }
      HLOD_RETURN_IF_ERROR(combine.Call());
      for (int64_t k = 0; k < count; ++k) results[k].Set(target, combine.results()[k]);
    }
  }
  return ArrayOrTuple(std::move(results));
}

}  // namespace hlod::interpreter
