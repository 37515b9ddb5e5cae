// Both functions shift their argument up by 8 with the recurrence gamma(y + 1) = y gamma(y), and
// take Stirling's series there. The eighth power of any f32 fits an f64.

#include "compiler/passes/expand/expand_gamma.h"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

namespace hlod {
namespace {

using enum Opcode;
using enum Direction;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kPi = std::numbers::pi;

// B(2k) / (2k (2k - 1)) and B(2k) / 2k of the Bernoulli numbers B, down to k = 1.
constexpr double kLogGammaSeries[] = {1.0 / 156,  -691.0 / 360360, 1.0 / 1188, -1.0 / 1680,
                                      1.0 / 1260, -1.0 / 360,      1.0 / 12};
constexpr double kDigammaSeries[] = {1.0 / 12,  -691.0 / 32760, 1.0 / 132, -1.0 / 240,
                                     1.0 / 252, -1.0 / 120,     1.0 / 12};

// sin(pi r) / pi for |r| <= 1/2, by Taylor's series.
Term SinePiOverPi(Term r) {
  std::array<double, 10> series{};
  series.back() = 1;
  for (size_t k = 1; k < series.size(); ++k) {
    const auto n = static_cast<double>(2 * k);
    series[series.size() - 1 - k] = -series[series.size() - k] * kPi * kPi / (n * (n + 1));
  }
  return r * Polynomial(r * r, series);
}

Term FromNearestWhole(Term x) { return x - x.Apply(kRoundNearestEven); }

}  // namespace

// Below zero, gamma(x) gamma(-x) = -pi / (x sin(pi x)).
Term NarrowLogGamma(Term narrow) {
  const Term x = narrow.As(ElementType::kF64);
  const Term y = x.Apply(kAbs);
  const Term t = y + 8.0;
  const Term inverse = t.With(1.0) / t;
  const Term shifted = (t - 0.5) * t.Apply(kLog) - t + 0.5 * std::log(2 * kPi) +
                       inverse * Polynomial(inverse * inverse, kLogGammaSeries);
  const Term u = y * t;
  const Term rising = (u + 7.0) * (u + 12.0) * (u + 15.0) * (y + 4.0);  // (y + 1) ... (y + 7)
  const Term reflects = x.Is(kLt, 0.0);
  const Term sine = SinePiOverPi(FromNearestWhole(y)).Apply(kAbs);
  const Term value = shifted - (rising / sine).Where(reflects, rising * y).Apply(kLog);
  const Term result = value.Apply(kNegate).Where(reflects, value).As(narrow->type());
  const Term is_zero = narrow.Is(kEq, 1.0) | narrow.Is(kEq, 2.0);
  return narrow.With(kInfinity).Where(y.Is(kEq, kInfinity),
                                      narrow.With(0.0).Where(is_zero, result));
}

// Below zero, digamma(x) = digamma(1 - x) - pi cot(pi x).
Term NarrowDigamma(Term narrow) {
  const Term x = narrow.As(ElementType::kF64);
  const Term reflects = x.Is(kLt, 0.0);
  const Term y = (x.With(1.0) - x).Where(reflects, x);
  const Term t = y + 8.0;
  const Term inverse = t.With(1.0) / t;
  const Term square = inverse * inverse;
  const Term shifted = t.Apply(kLog) - inverse * 0.5 - square * Polynomial(square, kDigammaSeries);

  // 1 / y + ... + 1 / (y + 7), over one denominator. The terms pair up from both ends.
  const Term v = y * (y + 7.0);
  const Term outer = v * (v + 6.0);
  const Term inner = (v + 10.0) * (v + 12.0);
  const Term sum = (y * 4.0 + 14.0) * ((v + 3.0) * inner + (v + 11.0) * outer) / (outer * inner);

  const Term r = FromNearestWhole(x);
  const Term cotangent = SinePiOverPi(r.With(0.5) - r.Apply(kAbs)) / SinePiOverPi(r);
  const Term reflection =
      x.With(std::numeric_limits<double>::quiet_NaN()).Where(r.Is(kEq, 0.0), cotangent * kPi);
  const Term value = shifted - sum - reflection.Where(reflects, 0.0);
  return narrow.Where(narrow.Is(kEq, kInfinity), value.As(narrow->type()));
}

}  // namespace hlod
