#include <algorithm>
#include <utility>

#include "compiler/base/status_macros.h"
#include "compiler/hlo/strided_copy.h"
#include "compiler/interpreter/operations.h"
#include "compiler/interpreter/scalar_function.h"
#include "compiler/interpreter/scalar_operation.h"

namespace hlod::interpreter {
namespace {

// Sorts positions by the elements of `operands` there. A client's comparator need not be a strict
// weak order, with which std::stable_sort could leave its range.
absl::Status MergeSort(Operands operands, ScalarFunction& less, std::vector<int64_t>& positions) {
  const size_t count = positions.size();
  std::vector<int64_t> merged(count);
  for (size_t run = 1; run < count; run *= 2) {
    for (size_t start = 0; start < count; start += 2 * run) {
      const size_t middle = std::min(start + run, count);
      const size_t end = std::min(middle + run, count);
      for (size_t out = start, left = start, right = middle; out < end; ++out) {
        bool take_right = left == middle;
        if (left < middle && right < end) {
          for (int64_t k = 0; k < std::ssize(operands); ++k) {
            less.argument(2 * k) = operands[k].Get(positions[right]);
            less.argument(2 * k + 1) = operands[k].Get(positions[left]);
          }
          HLOD_RETURN_IF_ERROR(less.Call());
          take_right = less.results()[0].low != 0;
        }
        merged[out] = positions[take_right ? right++ : left++];
      }
    }
    positions.swap(merged);
  }
  return absl::OkStatus();
}

}  // namespace

Result Sort(const Instruction& instruction, Operands operands, const CancelFlag* cancel) {
  const Shape& shape = operands[0].shape();
  std::vector<Literal> results(operands.begin(), operands.end());
  if (shape.element_count() == 0) return ArrayOrTuple(std::move(results));
  const int64_t dim = instruction.dimensions[0];
  const StridedView whole = StridedView::RowMajor(shape.dims());
  Dims rows = shape.dims();
  std::vector<int64_t> positions(std::exchange(rows[dim], 1));
  ScalarFunction less(*instruction.called[0], cancel);
  for (Odometer row(rows); !row.done(); row.Next()) {
    const int64_t start = whole.PositionOf(*row);
    auto position_of = [&](int64_t i) { return start + i * whole.strides[dim]; };
    for (int64_t i = 0; i < std::ssize(positions); ++i) positions[i] = position_of(i);
    HLOD_RETURN_IF_ERROR(MergeSort(operands, less, positions));
    for (size_t k = 0; k < operands.size(); ++k) {
      for (int64_t i = 0; i < std::ssize(positions); ++i) {
        results[k].Set(position_of(i), operands[k].Get(positions[i]));
      }
    }
  }
  return ArrayOrTuple(std::move(results));
}

Literal Topk(const Instruction& instruction, const Literal& operand) {
  const int64_t k = instruction.attributes().k;
  const int64_t length = operand.shape().dims().back();
  Literal values(instruction.shape.element(0));
  Literal indices(instruction.shape.element(1));
  std::vector<std::pair<int64_t, int64_t>> ranked;  // The key, then the index.
  for (int64_t row = 0; row * k < values.shape().element_count(); ++row) {
    ranked.clear();
    for (int64_t i = 0; i < length; ++i) {
      const int64_t key = TotalOrderKey(operand.shape().type(), operand.Get(row * length + i));
      ranked.emplace_back(instruction.attributes().largest ? ~key : key, i);
    }
    std::ranges::partial_sort(ranked, ranked.begin() + k);
    for (int64_t i = 0; i < k; ++i) {
      values.Set(row * k + i, operand.Get(row * length + ranked[i].second));
      indices.SetInt(row * k + i, ranked[i].second);
    }
  }
  return Literal::Tuple({std::move(values), std::move(indices)});
}

}  // namespace hlod::interpreter
