// The runtime's vector code is written once, with the compiler's vector types, and inlined into one
// function for each instruction set.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_VECTORS_H_
#define HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_VECTORS_H_

#include <immintrin.h>

#include <algorithm>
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

// Moves the first `bytes` of a vector, a multiple of 4, and touches no memory beyond them. A load
// gives zeros in the other lanes.
template <int kBytes>
class Prefix;

template <>
class Prefix<32> {
 public:
  [[HLOD_AVX2]] explicit Prefix(int64_t bytes)
      : mask_(_mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(bytes / 4)),
                                 _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7))) {}

  template <typename V>
  [[HLOD_AVX2]] void Load(const void* from, V& to) const {
    to = V(_mm256_maskload_ps(static_cast<const float*>(from), mask_));
  }

 private:
  __m256i mask_;  // It has no Store, since AMD's processors take long over that.
};

template <>
class Prefix<64> {
 public:
  explicit Prefix(int64_t bytes) : mask_((1U << std::clamp<int64_t>(bytes / 4, 0, 16)) - 1) {}

  template <typename V>
  [[HLOD_AVX512]] void Load(const void* from, V& to) const {
    to = V(_mm512_maskz_loadu_ps(mask_, from));
  }

  template <typename V>
  [[HLOD_AVX512]] void Store(const V& from, void* to) const {
    _mm512_mask_storeu_ps(to, mask_, __m512(from));
  }

 private:
  __mmask16 mask_;
};

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_VECTORS_H_
