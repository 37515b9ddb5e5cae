// The discrete Fourier transform of any length, on as many signals at once as `V` has lanes.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_FOURIER_H_
#define HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_FOURIER_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <utility>
#include <vector>

#include "backends/cpu/runtime/routines/poll.h"
#include "backends/cpu/runtime/routines/vectors.h"

namespace hlod::cpu {

template <typename V>
struct Complex {
  V re;
  V im;

  HLOD_INLINE Complex operator+(const Complex& z) const { return {re + z.re, im + z.im}; }
  HLOD_INLINE Complex operator-(const Complex& z) const { return {re - z.re, im - z.im}; }
  template <typename T>
  HLOD_INLINE Complex operator*(const Complex<T>& w) const {
    return {re * w.re - im * w.im, re * w.im + im * w.re};
  }
  template <typename T>
  HLOD_INLINE Complex Scaled(T factor) const {
    return {re * factor, im * factor};
  }
  HLOD_INLINE Complex Conjugate() const { return {re, -im}; }
  HLOD_INLINE Complex TimesMinusI() const { return {im, -re}; }
};

// e^(-2 pi i k / n), exact at the quarter turns.
template <typename T>
Complex<T> RootOfUnity(int64_t k, int64_t n) {
  const int64_t quarters = (8 * k + n) / (2 * n);
  const double angle =
      std::numbers::pi / 2 * static_cast<double>(4 * k - quarters * n) / static_cast<double>(n);
  Complex<T> root = {static_cast<T>(std::cos(angle)), static_cast<T>(-std::sin(angle))};
  for (int64_t turn = 0; turn < quarters; ++turn) root = root.TimesMinusI();
  return root;
}

// Writes the first `count` of the n-th roots of unity.
template <typename T>
void FillRoots(Complex<T>* roots, int64_t count, int64_t n, Poll<> poll) {
  const int64_t quarter = n % 4 == 0 ? n / 4 : n;
  poll.ForEach(count, [&](int64_t k) {
    roots[k] = k < quarter ? RootOfUnity<T>(k, n) : roots[k - quarter].TimesMinusI();
  });
}

// Stockham's algorithm, which needs no reordering. A length with a large prime factor becomes a
// convolution of a longer one, by Bluestein's. Cancellation leaves any values in the arrays.
template <typename T>
class Fourier {
 public:
  explicit Fourier(int64_t length) : length_(length), room_(length) {
    if (!Factorize()) {
      // The first of 5, 6 or 8 times a power of two that is long enough.
      const auto unit = static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length - 1) / 8);
      const int64_t units = (2 * length - 2) / unit + 1;
      room_ = unit * (units == 7 ? 8 : units);
      Factorize();
    }
  }

  int64_t length() const { return length_; }
  int64_t room() const { return room_; }

  // The table has the roots of unity, and for a convolution then the chirp's spectrum and the
  // chirp.
  int64_t table_size() const { return convolves() ? 2 * room_ + length_ : room_; }

  // `spare` holds room() values.
  void FillTable(Complex<T>* table, Complex<T>* spare, Poll<> poll) const {
    FillRoots(table, room_, room_, poll);
    if (!convolves()) return;
    Complex<T>* x = table + room_;
    Complex<T>* chirp = x + room_;
    if (radices_.size() % 2 == 1) std::swap(x, spare);  // Each stage swaps them again.
    poll.ForEach(room_, [&](int64_t k) { x[k] = {}; });
    poll.ForEach(length_, [&](int64_t k) {
      chirp[k] = RootOfUnity<T>(k * k % (2 * length_), 2 * length_);
      x[k] = x[k == 0 ? 0 : room_ - k] = chirp[k].Conjugate().Scaled(T{1} / room_);
    });
    Stages(table, x, spare, poll);
  }

  // Both arrays hold room() values. They are swapped as needed to leave the result in `x`.
  template <typename V>
  HLOD_INLINE void Forward(const Complex<T>* table, Complex<V>*& x, Complex<V>*& spare,
                           Poll<> poll) const {
    const Complex<T>* response = table + room_;
    const Complex<T>* chirp = response + (convolves() ? room_ : 0);
    if (convolves()) {
      poll.ForEach(length_, [&](int64_t k) { x[k] = x[k] * chirp[k]; });
      poll.ForEach(room_ - length_, [&](int64_t k) { x[length_ + k] = {}; });
    }
    for (bool is_last = !convolves();; is_last = true) {
      Stages(table, x, spare, poll);
      if (is_last) break;
      poll.ForEach(room_, [&](int64_t k) { x[k] = (x[k] * response[k]).Conjugate(); });
    }
    if (convolves()) poll.ForEach(length_, [&](int64_t k) { x[k] = x[k].Conjugate() * chirp[k]; });
  }

 private:
  // A stage's work grows with its radix. The convolution is faster than a stage beyond the second,
  // or than two beyond the first.
  static constexpr int kMaxSmallRadix = 31;
  static constexpr int kMaxRadix = 79;
  static constexpr int64_t kMaxPart = 1 << 16;

  // The butterflies from `begin` to `end` within each group that starts from `first` to `last`.
  struct Part {
    int64_t first;
    int64_t last;
    int64_t begin;
    int64_t end;
  };

  bool convolves() const { return room_ != length_; }

  bool Factorize() {
    radices_.clear();
    int64_t rest = room_;
    for (; rest % 4 == 0; rest /= 4) radices_.push_back(4);
    for (int radix = 2; radix <= kMaxRadix; ++radix) {
      for (; rest % radix == 0; rest /= radix) radices_.push_back(radix);
    }
    return rest == 1 &&
           std::ranges::count_if(radices_, [](int x) { return x > kMaxSmallRadix; }) < 2;
  }

  template <typename V>
  HLOD_INLINE void Stages(const Complex<T>* roots, Complex<V>*& x, Complex<V>*& y,
                          Poll<> poll) const {
    int64_t stride = 1;
    for (const int radix : radices_) {
      if (radix == 4) {
        Stage<4>(roots, x, y, radix, stride, poll);
      } else if (radix == 2) {
        Stage<2>(roots, x, y, radix, stride, poll);
      } else if (radix == 3) {
        Stage<3>(roots, x, y, radix, stride, poll);
      } else if (radix == 5) {
        Stage<5>(roots, x, y, radix, stride, poll);
      } else {
        Stage<0>(roots, x, y, radix, stride, poll);
      }
      stride *= radix;
      std::swap(x, y);
    }
  }

  // kRadix is `radix`, or 0 for any odd one. A group is `stride` butterflies with the same roots.
  // Between polls come many short groups, or a part of a long one.
  template <int kRadix, typename V>
  HLOD_INLINE void Stage(const Complex<T>* roots, const Complex<V>* x, Complex<V>* y, int64_t radix,
                         int64_t stride, Poll<> poll) const {
    if constexpr (kRadix != 0) radix = kRadix;
    const int64_t apart = room_ / radix;
    const int64_t step =
        stride < kMaxPart ? stride * (kMaxPart >> std::bit_width<uint64_t>(stride - 1)) : stride;
    for (int64_t first = 0; first < apart; first += step) {
      for (int64_t begin = 0; begin < stride; begin += kMaxPart) {
        if (poll.IsCancelled()) return;
        Butterflies<kRadix>(
            roots, x, y, radix, stride, apart,
            {first, std::min(first + step, apart), begin, std::min(begin + kMaxPart, stride)});
      }
    }
  }

  template <int kRadix, typename V>
  HLOD_INLINE static void Butterflies(const Complex<T>* roots, const Complex<V>* __restrict x,
                                      Complex<V>* __restrict y, int64_t radix, int64_t stride,
                                      int64_t apart, Part part) {
    for (int64_t first = part.first; first < part.last; first += stride) {
      for (int64_t q = part.begin; q < part.end; ++q) {
        const Complex<V>* in = x + first + q;
        Complex<V>* out = y + first * radix + q;
        if constexpr (kRadix == 2) {
          out[0] = in[0] + in[apart];
          out[stride] = (in[0] - in[apart]) * roots[first];
        } else if constexpr (kRadix == 4) {
          const Complex<V> even_sum = in[0] + in[2 * apart];
          const Complex<V> even_difference = in[0] - in[2 * apart];
          const Complex<V> odd_sum = in[apart] + in[3 * apart];
          const Complex<V> odd_difference = (in[apart] - in[3 * apart]).TimesMinusI();
          out[0] = even_sum + odd_sum;
          out[stride] = (even_difference + odd_difference) * roots[first];
          out[2 * stride] = (even_sum - odd_sum) * roots[2 * first];
          out[3 * stride] = (even_difference - odd_difference) * roots[3 * first];
        } else {
          // Terms j and radix - j meet conjugate roots.
          for (int64_t k = 0; k <= radix / 2; ++k) {
            Complex<V> cosines = in[0];
            Complex<V> sines = {};
            for (int64_t j = 1, turn = k; j <= radix / 2;
                 ++j, turn += turn + k >= radix ? k - radix : k) {
              const Complex<V> a = in[j * apart];
              const Complex<V> b = in[(radix - j) * apart];
              cosines = cosines + (a + b).Scaled(roots[turn * apart].re);
              sines = sines + (a - b).Scaled(roots[turn * apart].im);
            }
            out[k * stride] = k == 0 ? cosines : (cosines - sines.TimesMinusI()) * roots[k * first];
            if (k > 0)
              out[(radix - k) * stride] =
                  (cosines + sines.TimesMinusI()) * roots[(radix - k) * first];
          }
        }
      }
    }
  }

  int64_t length_;
  int64_t room_;
  std::vector<int> radices_;
};

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_FOURIER_H_
