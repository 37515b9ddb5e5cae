#include <algorithm>
#include <optional>

#include "compiler/base/status_macros.h"
#include "compiler/hlo/strided_copy.h"
#include "compiler/interpreter/complex_math.h"
#include "compiler/interpreter/operations.h"
#include "compiler/interpreter/scalar_function.h"
#include "compiler/interpreter/window.h"

namespace hlod::interpreter {
namespace {

// The opcode of a reducer that is just the sum or product of its two floating-point parameters.
std::optional<Opcode> PlainArithmeticOf(const Computation& reducer) {
  const Instruction& root = *reducer.root();
  const bool is_plain = (root.opcode == Opcode::kAdd || root.opcode == Opcode::kMultiply) &&
                        IsFloat(RealTypeOf(root.type())) && reducer.size() == 3 &&
                        root.operand(0) != root.operand(1);
  return is_plain ? std::optional(root.opcode) : std::nullopt;
}

// Folds elements of n arrays into one element of each of n results at a time.
class Accumulator {
 public:
  // `operands` are the arrays, then their initial values.
  Accumulator(const Instruction& instruction, Operands operands, const CancelFlag* cancel)
      : arrays_(operands.first(operands.size() / 2)),
        initial_(operands.last(operands.size() / 2)),
        cancel_(cancel),
        reducer_(*instruction.called[0], cancel),
        plain_(PlainArithmeticOf(*instruction.called[0])) {
    for (const Shape& shape : instruction.shape.Leaves()) results_.emplace_back(shape);
    Reset();
  }

  const Dims& result_sizes() const { return results_[0].shape().dims(); }

  // Folds in the elements at `position`, or for padding the initial values.
  absl::Status Add(int64_t position) {
    const Operands from = position == SlidingWindow::kPadding ? initial_ : arrays_;
    position = std::max<int64_t>(position, 0);
    if (plain_.has_value()) {
      AddWide(from[0].GetComplex(position));
      return CheckCancelled(cancel_);
    }
    for (int64_t k = 0; k < count(); ++k) reducer_.argument(count() + k) = from[k].Get(position);
    HLOD_RETURN_IF_ERROR(reducer_.Call());
    for (int64_t k = 0; k < count(); ++k) reducer_.argument(k) = reducer_.results()[k];
    return absl::OkStatus();
  }

  // Writes the total to the results, and starts the next.
  void Store(int64_t position) {
    if (plain_.has_value()) {
      results_[0].SetComplex(position, wide_);
    } else {
      for (int64_t k = 0; k < count(); ++k) results_[k].Set(position, reducer_.argument(k));
    }
    Reset();
  }

  Literal Finish() && { return ArrayOrTuple(std::move(results_)); }

 private:
  int64_t count() const { return std::ssize(arrays_); }

  void Reset() {
    wide_ = initial_[0].GetComplex(0);
    for (int64_t k = 0; k < count(); ++k) reducer_.argument(k) = initial_[k].Get(0);
  }

  void AddWide(Complex value) {
    if (plain_ == Opcode::kAdd) {
      wide_ += value;
    } else if (IsComplex(arrays_[0].shape().type())) {
      wide_ = Times(wide_, value);
    } else {
      wide_ = wide_.real() * value.real();  // As a complex product, infinity would become NaN.
    }
  }

  Operands arrays_;
  Operands initial_;
  const CancelFlag* cancel_;
  ScalarFunction reducer_;  // Its first n arguments are the running totals.
  std::optional<Opcode> plain_;
  Complex wide_;
  std::vector<Literal> results_;
};

}  // namespace

Result Reduce(const Instruction& instruction, Operands operands, const CancelFlag* cancel) {
  const Shape& shape = operands[0].shape();
  const Dims kept = OtherDims(shape.rank(), instruction.dimensions);
  const Dims reduced = OtherDims(shape.rank(), kept);
  const Dims reduced_sizes = Pick(shape.dims(), reduced);
  const Dims strides = RowMajorStrides(shape.dims());
  const StridedView starts{0, Pick(strides, kept)};
  StridedView terms{0, Pick(strides, reduced)};
  Accumulator accumulator(instruction, operands, cancel);
  for (Odometer place(accumulator.result_sizes()); !place.done(); place.Next()) {
    terms.offset = starts.PositionOf(*place);
    for (Odometer term(reduced_sizes); !term.done(); term.Next()) {
      HLOD_RETURN_IF_ERROR(accumulator.Add(terms.PositionOf(*term)));
    }
    accumulator.Store(place.position());
  }
  return std::move(accumulator).Finish();
}

Result ReduceWindow(const Instruction& instruction, Operands operands, const CancelFlag* cancel) {
  const Shape& shape = operands[0].shape();
  const SlidingWindow window(instruction.attributes().window, shape, Sequence(shape.rank()));
  Accumulator accumulator(instruction, operands, cancel);
  for (Odometer place(accumulator.result_sizes()); !place.done(); place.Next()) {
    for (Odometer offset(window.sizes()); !offset.done(); offset.Next()) {
      HLOD_RETURN_IF_ERROR(accumulator.Add(window.Position(*place, *offset)));
    }
    accumulator.Store(place.position());
  }
  return std::move(accumulator).Finish();
}

Result SelectAndScatter(const Instruction& instruction, Operands operands,
                        const CancelFlag* cancel) {
  const Literal& operand = operands[0];
  const Literal& source = operands[1];
  const Shape& shape = operand.shape();
  const SlidingWindow window(instruction.attributes().window, shape, Sequence(shape.rank()));
  ScalarFunction keeps_first(*instruction.called[0], cancel);
  ScalarFunction combine(*instruction.called[1], cancel);
  Literal result = ReadStrided(shape.dims(), operands[2], {0, Dims(shape.rank(), 0)});
  for (Odometer place(source.shape().dims()); !place.done(); place.Next()) {
    int64_t selected = SlidingWindow::kPadding;
    for (Odometer offset(window.sizes()); !offset.done(); offset.Next()) {
      HLOD_RETURN_IF_ERROR(CheckCancelled(cancel));
      const int64_t candidate = window.Position(*place, *offset);
      if (candidate == SlidingWindow::kPadding) continue;
      if (selected != SlidingWindow::kPadding) {
        keeps_first.argument(0) = operand.Get(selected);
        keeps_first.argument(1) = operand.Get(candidate);
        HLOD_RETURN_IF_ERROR(keeps_first.Call());
        if (keeps_first.results()[0].low != 0) continue;
      }
      selected = candidate;
    }
    if (selected == SlidingWindow::kPadding) continue;
    combine.argument(0) = result.Get(selected);
    combine.argument(1) = source.Get(place.position());
    HLOD_RETURN_IF_ERROR(combine.Call());
    result.Set(selected, combine.results()[0]);
  }
  return result;
}

}  // namespace hlod::interpreter
