// The runtime's vector code is written once, with the compiler's vector types, and inlined into one
// function for each instruction set.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_VECTORS_H_
#define HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_VECTORS_H_

#include <cstdint>

#define HLOD_INLINE [[gnu::always_inline]] inline
#define HLOD_AVX2 gnu::target("avx2,fma")
#define HLOD_AVX512 \
  gnu::target("avx512f,avx512vl,avx512dq,avx512bw,fma"), clang::min_vector_width(512)
#define HLOD_VNNI \
  gnu::target("avx512f,avx512vl,avx512dq,avx512bw,fma,avx512vnni"), clang::min_vector_width(512)
#define HLOD_BF16 \
  gnu::target("avx512f,avx512vl,avx512dq,avx512bw,fma,avx512bf16"), clang::min_vector_width(512)

namespace hlod::cpu {

template <typename T, int kBytes>
using Vector [[gnu::vector_size(kBytes)]] = T;

// A vector at any address.
template <typename T, int kBytes>
struct [[gnu::packed, gnu::may_alias]] Unaligned {
  Vector<T, kBytes> value;
};

template <int kBytes, typename T>
HLOD_INLINE Unaligned<T, kBytes>& At(T* address) {
  return *reinterpret_cast<Unaligned<T, kBytes>*>(address);
}

template <int kBytes, typename T>
HLOD_INLINE const Unaligned<T, kBytes>& At(const T* address) {
  return *reinterpret_cast<const Unaligned<T, kBytes>*>(address);
}

// Transposes a square of 32 bytes a side.
template <typename T>
HLOD_INLINE void TransposeSquare(const T* from, int64_t from_stride, T* to, int64_t to_stride) {
  using V = Vector<T, 32>;
  constexpr int kHalf = 16 / sizeof(T);
  for (int64_t first = 0; first < 2 * kHalf; first += kHalf) {
    auto half = [&](int64_t row) { return At<16>(from + row * from_stride + first).value; };
    auto out = [&](int64_t row) { return &At<32>(to + (first + row) * to_stride); };
    if constexpr (kHalf == 2) {
      const V x = __builtin_shufflevector(half(0), half(2), 0, 1, 2, 3);
      const V y = __builtin_shufflevector(half(1), half(3), 0, 1, 2, 3);
      out(0)->value = __builtin_shufflevector(x, y, 0, 4, 2, 6);
      out(1)->value = __builtin_shufflevector(x, y, 1, 5, 3, 7);
    } else {
      V r[4];
      for (int i = 0; i < 4; ++i)
        r[i] = __builtin_shufflevector(half(i), half(i + 4), 0, 1, 2, 3, 4, 5, 6, 7);
      const V low01 = __builtin_shufflevector(r[0], r[1], 0, 8, 1, 9, 4, 12, 5, 13);
      const V high01 = __builtin_shufflevector(r[0], r[1], 2, 10, 3, 11, 6, 14, 7, 15);
      const V low23 = __builtin_shufflevector(r[2], r[3], 0, 8, 1, 9, 4, 12, 5, 13);
      const V high23 = __builtin_shufflevector(r[2], r[3], 2, 10, 3, 11, 6, 14, 7, 15);
      out(0)->value = __builtin_shufflevector(low01, low23, 0, 1, 8, 9, 4, 5, 12, 13);
      out(1)->value = __builtin_shufflevector(low01, low23, 2, 3, 10, 11, 6, 7, 14, 15);
      out(2)->value = __builtin_shufflevector(high01, high23, 0, 1, 8, 9, 4, 5, 12, 13);
      out(3)->value = __builtin_shufflevector(high01, high23, 2, 3, 10, 11, 6, 7, 14, 15);
    }
  }
}

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_VECTORS_H_
