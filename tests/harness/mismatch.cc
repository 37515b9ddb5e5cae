#include "tests/harness/mismatch.h"

#include <cmath>
#include <complex>

#include "absl/strings/str_cat.h"

namespace hlod {

std::optional<std::string> Mismatch(const Literal& actual, const Literal& wanted, double tolerance,
                                    double floor) {
  const Shape& shape = wanted.shape();
  if (actual.shape() != shape) {
    return absl::StrCat("got ", actual.shape().ToString(), ", want ", shape.ToString());
  }
  if (actual.bytes() == wanted.bytes()) return std::nullopt;
  const bool is_exact = !IsFloat(shape.type()) && !IsComplex(shape.type());
  auto agree = [&](int64_t i) {
    const int width = ByteWidth(shape.type());
    if (actual.bytes().substr(i * width, width) == wanted.bytes().substr(i * width, width))
      return true;
    if (is_exact || actual.Get(i) == wanted.Get(i)) return false;  // Or the spare bits are set.
    const std::complex<double> a = actual.GetComplex(i);
    const std::complex<double> w = wanted.GetComplex(i);
    auto same = [&](double x, double y) {
      if (std::isnan(x) || std::isnan(y)) return std::isnan(x) && std::isnan(y);
      if (tolerance == 0 || std::isinf(y)) return x == y && std::signbit(x) == std::signbit(y);
      const double size = std::isfinite(std::abs(w)) ? std::abs(w) : std::abs(y);
      return std::abs(x - y) <= tolerance * (size + floor);
    };
    return same(a.real(), w.real()) && same(a.imag(), w.imag());
  };
  int64_t wrong = 0;
  int64_t first = 0;
  for (int64_t i = shape.element_count() - 1; i >= 0; --i) {
    if (agree(i)) continue;
    ++wrong;
    first = i;
  }
  if (wrong == 0) return std::nullopt;
  return absl::StrCat(wrong, " of ", shape.ToString(), " differ; [", first, "] is ",
                      actual.GetScalar(first).ToString(), ", want ",
                      wanted.GetScalar(first).ToString());
}

}  // namespace hlod
