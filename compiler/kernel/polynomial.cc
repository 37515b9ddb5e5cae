#include "compiler/kernel/polynomial.h"

#include <cmath>
#include <cstdint>
#include <numbers>

#include "compiler/kernel/operators.h"

namespace hlod::kernel {

// Newton's divided differences, multiplied out from the last node back.
Polynomial::Polynomial(long double (*function)(long double), long double low, long double high,
                       int degree) {
  std::vector<long double> nodes;
  std::vector<long double> differences;
  for (int i = 0; i <= degree; ++i) {
    const long double angle = std::numbers::pi_v<long double> * (i + 0.5L) / (degree + 1);
    nodes.push_back((low + high) / 2 - (high - low) / 2 * std::cos(angle));
    differences.push_back(function(nodes.back()));
  }
  for (int order = 1; order <= degree; ++order) {
    for (int i = degree; i >= order; --i) {
      differences[i] = (differences[i] - differences[i - 1]) / (nodes[i] - nodes[i - order]);
    }
  }
  for (int i = degree - 1; i >= 0; --i) {
    for (int j = i; j < degree; ++j) differences[j] -= nodes[i] * differences[j + 1];
  }
  coefficients_.assign(differences.begin(), differences.end());
}

// Even and odd powers form two chains, which halves the latency.
Value Polynomial::operator()(Value x) const {
  const size_t chains = coefficients_.size() > 4 ? 2 : 1;
  const Value step = chains == 2 ? x * x : x;
  Value sums[2];
  for (size_t i = coefficients_.size(); i-- > 0;) {
    Value& sum = sums[i % chains];
    sum = sum ? MulAdd(sum, step, coefficients_[i]) : Like(x, coefficients_[i]);
  }
  return chains == 2 ? MulAdd(sums[1], x, sums[0]) : sums[0];
}

Extended ExactSum(Value a, Value b) {
  const Value sum = a + b;
  const Value b_part = sum - a;
  const Value a_error = a - (sum - b_part);
  return {sum, a_error + (b - b_part)};
}

Extended ExactProduct(Value a, Value b) {
  const Value product = a * b;
  if (a.builder->traits().has_fma) return {product, MulAdd(a, b, -product)};
  auto halves = [](Value x) -> Extended {
    const Value high = Bitcast(AsUnsigned(x) & (~uint64_t{0} << 27), Type::kF64);
    return {high, x - high};
  };
  const Extended x = halves(a);
  const Extended y = halves(b);
  Value error = MulAdd(x.high, y.high, -product);
  error = MulAdd(x.high, y.low, error);
  error = MulAdd(x.low, y.high, error);
  return {product, MulAdd(x.low, y.low, error)};
}

}  // namespace hlod::kernel
