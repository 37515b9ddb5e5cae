#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/base/status_macros.h"
#include "compiler/hlo/strided_copy.h"
#include "compiler/interpreter/operations.h"
#include "compiler/interpreter/wide_array.h"

namespace hlod::interpreter {
namespace {

double Conjugate(double x) { return x; }
Complex Conjugate(Complex z) { return std::conj(z); }

Literal TransposedIf(bool transpose, const Literal& matrices) {
  Dims order = Sequence(matrices.shape().rank());
  if (transpose) std::swap(order[order.size() - 1], order[order.size() - 2]);
  return Transposed(matrices, order);
}

// Overwrites the n by n matrix A with the lower triangular L for which L L^H = A.
template <typename Wide>
absl::Status Factor(Wide* a, int64_t n, const CancelFlag* cancel) {
  for (int64_t i = 0; i < n; ++i) {
    HLOD_RETURN_IF_ERROR(CheckCancelled(cancel));
    for (int64_t j = 0; j <= i; ++j) {
      Wide rest = a[i * n + j];
      for (int64_t k = 0; k < j; ++k) rest -= Times(a[i * n + k], Conjugate(a[j * n + k]));
      if (j == i && !(std::real(rest) > 0)) {
        std::fill_n(a, n * n, Wide{1} * std::nan(""));
        return absl::OkStatus();
      }
      a[i * n + j] = j < i ? rest / std::real(a[j * n + j]) : std::sqrt(std::real(rest));
    }
    std::fill(a + i * n + i + 1, a + (i + 1) * n, Wide{0});
  }
  return absl::OkStatus();
}

// U^H U = A is the same as L L^H = A^T with L = U^T.
template <typename Wide>
Result CholeskyIn(const Instruction& instruction, const Literal& operand,
                  const CancelFlag* cancel) {
  const bool upper = !instruction.attributes().lower;
  const int64_t n = operand.shape().dims().back();
  std::vector<Wide> matrices = Widen<Wide>(TransposedIf(upper, operand));
  for (int64_t start = 0; start < std::ssize(matrices); start += n * n) {
    HLOD_RETURN_IF_ERROR(Factor(matrices.data() + start, n, cancel));
  }
  return TransposedIf(upper, Narrow(matrices, operand.shape()));
}

// Overwrites b with the x for which A x = b.
template <typename Wide>
void Substitute(const Wide* a, int64_t n, bool lower, bool unit_diagonal, Wide* b) {
  for (int64_t step = 0; step < n; ++step) {
    const int64_t i = lower ? step : n - 1 - step;
    const int64_t first = lower ? 0 : i + 1;
    for (int64_t k = first; k < first + step; ++k) b[i] -= Times(a[i * n + k], b[k]);
    if (!unit_diagonal) b[i] /= a[i * n + i];
  }
}

// X op(A) = B is op(A)^T x = b for each row of B, and op(A) X = B is op(A) x = b for each column.
template <typename Wide>
Result TriangularSolveIn(const Instruction& instruction, Operands operands,
                         const CancelFlag* cancel) {
  const Attributes& options = instruction.attributes();
  const bool transpose = (options.transpose_a != TransposeMode::kNone) == options.left_side;
  std::vector<Wide> a = Widen<Wide>(TransposedIf(transpose, operands[0]));
  if (options.transpose_a == TransposeMode::kAdjoint) {
    for (Wide& element : a) element = Conjugate(element);
  }
  const Literal sides = TransposedIf(options.left_side, operands[1]);
  const int64_t n = sides.shape().dims().back();
  const int64_t sides_per_matrix = sides.shape().dim(sides.shape().rank() - 2);
  std::vector<Wide> x = Widen<Wide>(sides);
  for (int64_t side = 0; side * n < std::ssize(x); ++side) {
    HLOD_RETURN_IF_ERROR(CheckCancelled(cancel));
    Substitute(a.data() + side / sides_per_matrix * n * n, n, options.lower != transpose,
               options.unit_diagonal, x.data() + side * n);
  }
  return TransposedIf(options.left_side, Narrow(x, sides.shape()));
}

}  // namespace

Result Cholesky(const Instruction& instruction, const Literal& operand, const CancelFlag* cancel) {
  if (IsComplex(instruction.type())) return CholeskyIn<Complex>(instruction, operand, cancel);
  return CholeskyIn<double>(instruction, operand, cancel);
}

Result TriangularSolve(const Instruction& instruction, Operands operands,
                       const CancelFlag* cancel) {
  if (IsComplex(instruction.type()))
    return TriangularSolveIn<Complex>(instruction, operands, cancel);
  return TriangularSolveIn<double>(instruction, operands, cancel);
}

}  // namespace hlod::interpreter
