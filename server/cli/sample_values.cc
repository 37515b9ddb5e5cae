#include "server/cli/sample_values.h"

#include <cmath>
#include <complex>
#include <cstdint>

#include "absl/strings/str_cat.h"

namespace hlod::cli {
namespace {

// Half of the type's digits, since another compiler may sum in another order.
double DefaultTolerance(ElementType type) {
  return std::exp2(-0.5 * (InfoOf(RealTypeOf(type)).mantissa_bits + 1));
}

bool IsNan(std::complex<double> value) {
  return std::isnan(value.real()) || std::isnan(value.imag());
}

double MeanSize(const Literal& value) {
  const int64_t count = value.shape().element_count();
  double mean = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double size = std::abs(value.GetComplex(i));
    if (std::isfinite(size)) mean += size / static_cast<double>(count);
  }
  return mean;
}

}  // namespace

Literal RandomValue(const Shape& shape, std::mt19937_64& generator) {
  Literal value(shape);
  if (shape.is_token()) return value;
  std::normal_distribution<double> normal(0, 0.1);
  const uint64_t mask = shape.type() == ElementType::kPred ? 1 : 7;
  for (int64_t i = 0, count = shape.element_count(); i < count; ++i) {
    if (IsComplex(shape.type())) {
      value.SetComplex(i, {normal(generator), normal(generator)});
    } else if (IsFloat(shape.type())) {
      value.SetDouble(i, normal(generator));
    } else {
      value.SetInt(i, static_cast<int64_t>(generator() & mask));
    }
  }
  return value;
}

std::optional<std::string> Difference(const Literal& got, const Literal& wanted, double tolerance) {
  const Shape& shape = wanted.shape();
  if (got.shape() != shape) {
    return absl::StrCat("it is ", got.shape().ToString(), ", not ", shape.ToString());
  }
  if (shape.is_token()) return std::nullopt;
  const bool is_exact = !IsFloat(shape.type()) && !IsComplex(shape.type());
  if (tolerance == 0) tolerance = DefaultTolerance(shape.type());
  const double mean = is_exact ? 0 : MeanSize(wanted);
  const auto agrees = [&](int64_t i) {
    if (is_exact) return got.GetInt(i) == wanted.GetInt(i);
    const std::complex<double> a = got.GetComplex(i), b = wanted.GetComplex(i);
    if (a == b || (IsNan(a) && IsNan(b))) return true;
    return std::isfinite(std::abs(b)) && std::abs(a - b) <= tolerance * (std::abs(b) + mean);
  };
  int64_t wrong = 0, first = 0;
  for (int64_t i = 0, count = shape.element_count(); i < count; ++i) {
    if (!agrees(i) && wrong++ == 0) first = i;
  }
  if (wrong == 0) return std::nullopt;
  return absl::StrCat(wrong, " of ", shape.element_count(), " elements differ; element ", first,
                      " is ", got.GetScalar(first).ToString(), ", not ",
                      wanted.GetScalar(first).ToString());
}

}  // namespace hlod::cli
