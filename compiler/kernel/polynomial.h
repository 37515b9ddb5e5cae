// Polynomials that approximate a function. They are fitted when first needed, so that the source
// says what is approximated instead of listing coefficients.

#ifndef HLOD_COMPILER_KERNEL_POLYNOMIAL_H_
#define HLOD_COMPILER_KERNEL_POLYNOMIAL_H_

#include <vector>

#include "compiler/kernel/builder.h"

namespace hlod::kernel {

class Polynomial {
 public:
  // Interpolates at the Chebyshev nodes of [low, high], which comes within a bit of the best fit.
  Polynomial(long double (*function)(long double), long double low, long double high, int degree);

  Value operator()(Value x) const;

 private:
  std::vector<double> coefficients_;  // The constant first.
};

// One polynomial for f32 and one for f64.
class Approximation {
 public:
  Approximation(long double (*function)(long double), long double low, long double high,
                int f32_degree, int f64_degree)
      : f32_(function, low, high, f32_degree), f64_(function, low, high, f64_degree) {}

  Value operator()(Value x) const { return x.type() == Type::kF32 ? f32_(x) : f64_(x); }

 private:
  Polynomial f32_;
  Polynomial f64_;
};

// A number held as the sum of a rounded part and what the rounding lost.
struct Extended {
  Value high;
  Value low;
};
Extended ExactSum(Value a, Value b);
Extended ExactProduct(Value a, Value b);  // Of f64 values.

}  // namespace hlod::kernel

#endif  // HLOD_COMPILER_KERNEL_POLYNOMIAL_H_
