#include <algorithm>
#include <bit>
#include <numbers>
#include <utility>

#include "compiler/hlo/strided_copy.h"
#include "compiler/interpreter/operations.h"
#include "compiler/interpreter/wide_array.h"

namespace hlod::interpreter {
namespace {

using Signal = std::vector<Complex>;

// e^(-2 pi i k / n), exact at the quarter turn.
Complex RootOfUnity(uint64_t k, uint64_t n) {
  if (4 * k == n) return {0, -1};
  return std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n));
}

// The forward transform of one length: X[k] = sum of x[j] e^(-2 pi i jk / n).
//
// A length that is not a power of two becomes a convolution of one that is (Bluestein): as
// 2jk = j^2 + k^2 - (k - j)^2, X[k] = c[k] * sum of (x[j] c[j]) conj(c[k - j]), where
// c[j] = e^(-pi i j^2 / n).
class Transform {
 public:
  explicit Transform(size_t length)
      : length_(length), padded_(std::has_single_bit(length) ? length : std::bit_ceil(2 * length)) {
    for (size_t k = 0; k < padded_ / 2; ++k) roots_.push_back(RootOfUnity(k, padded_));
    if (padded_ == length_) return;
    filter_.resize(padded_);
    for (size_t j = 0, square = 0; j < length; square = (square + 2 * j + 1) % (2 * length), ++j) {
      chirp_.push_back(RootOfUnity(square, 2 * length));
      filter_[j] = filter_[(padded_ - j) % padded_] = std::conj(chirp_[j]);
    }
    ApplyPowerOfTwo(filter_);
  }

  void Forward(Signal& x) const {
    if (padded_ == length_) return ApplyPowerOfTwo(x);
    for (size_t j = 0; j < length_; ++j) x[j] = Times(x[j], chirp_[j]);
    x.resize(padded_);
    ApplyPowerOfTwo(x);
    for (size_t j = 0; j < padded_; ++j) x[j] = std::conj(Times(x[j], filter_[j]));
    ApplyPowerOfTwo(x);
    x.resize(length_);
    for (size_t k = 0; k < length_; ++k) {
      x[k] = Times(std::conj(x[k]), chirp_[k]) / static_cast<double>(padded_);
    }
  }

  void Inverse(Signal& x) const {
    Forward(x);
    std::reverse(x.begin() + 1, x.end());
    for (Complex& value : x) value /= static_cast<double>(length_);
  }

 private:
  void ApplyPowerOfTwo(Signal& x) const {
    for (size_t i = 0, reversed = 0; i + 1 < padded_; ++i) {
      if (i < reversed) std::swap(x[i], x[reversed]);
      size_t bit = padded_ / 2;
      for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
      reversed |= bit;
    }
    for (size_t half = 1; half < padded_; half *= 2) {
      for (size_t start = 0; start < padded_; start += 2 * half) {
        for (size_t k = 0; k < half; ++k) {
          const Complex odd = Times(x[start + half + k], roots_[k * (padded_ / (2 * half))]);
          x[start + half + k] = x[start + k] - odd;
          x[start + k] += odd;
        }
      }
    }
  }

  size_t length_;
  size_t padded_;
  Signal roots_;
  Signal chirp_;
  Signal filter_;
};

// Extends the bins 0 to n / 2 of a real signal to all n. The first bin and the Nyquist bin are
// real, whatever the input says.
void CompleteSpectrum(Signal& bins, size_t length) {
  bins.resize(length);
  bins[0].imag(0);
  if (length % 2 == 0) bins[length / 2].imag(0);
  for (size_t k = length / 2 + 1; k < length; ++k) bins[k] = std::conj(bins[length - k]);
}

// Transforms each line along `dim`, and keeps the first `kept` values of it. Updates `sizes`.
Signal TransformLines(const Signal& values, Dims& sizes, int64_t dim, int64_t length, int64_t kept,
                      FftType kind) {
  const Transform transform(length);
  const int64_t given = std::exchange(sizes[dim], kept);
  const int64_t stride = RowMajorStrides(sizes)[dim];
  Signal result(Product(sizes));
  Signal line;
  for (Odometer index({std::ssize(result) / (kept * stride), stride}); !index.done();
       index.Next()) {
    line.resize(given);
    for (int64_t i = 0; i < given; ++i)
      line[i] = values[(index[0] * given + i) * stride + index[1]];
    if (kind == FftType::kIrfft) CompleteSpectrum(line, length);
    if (kind == FftType::kIrfft || kind == FftType::kIfft) {
      transform.Inverse(line);
    } else {
      transform.Forward(line);
    }
    for (int64_t i = 0; i < kept; ++i) result[(index[0] * kept + i) * stride + index[1]] = line[i];
  }
  return result;
}

}  // namespace

Literal Fft(const Instruction& instruction, const Literal& operand) {
  const Shape& shape = instruction.shape;
  if (shape.element_count() == 0) return Literal(shape);
  const FftType kind = instruction.attributes().fft_type;
  const Dims& lengths = instruction.attributes().sizes;
  const bool inverse = kind == FftType::kIfft || kind == FftType::kIrfft;
  const int64_t last = shape.rank() - 1;
  Dims sizes = operand.shape().dims();
  Signal values = Widen<Complex>(operand);
  for (int64_t dim = shape.rank() - std::ssize(lengths); dim < last; ++dim) {
    values = TransformLines(values, sizes, dim, shape.dim(dim), shape.dim(dim),
                            inverse ? FftType::kIfft : FftType::kFft);
  }
  return Narrow(TransformLines(values, sizes, last, lengths.back(), shape.dim(last), kind), shape);
}

}  // namespace hlod::interpreter
