// A matrix product whose operands stay narrow in memory. It turns one block at a time into words of
// 32 bits: floats, or pairs of 16-bit numbers where the processor multiplies those. Where it has
// AMX, that takes over.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_NARROW_GEMM_H_
#define HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_NARROW_GEMM_H_

#include <array>
#include <cstdint>
#include <optional>

#include "backends/cpu/runtime/routines/amx_gemm.h"
#include "backends/cpu/runtime/routines/gemm.h"

namespace hlod::cpu {

class NarrowGemm {
 public:
  // An f32 result takes operands of f32, bf16, f16 or any type of a byte. An s32 result takes s16
  // and integers of a byte, and is exact.
  NarrowGemm(ElementType result, ElementType a, ElementType b, Isa isa);

  void operator()(const Gemm& gemm) const;

  bool uses_amx() const { return amx_.has_value(); }

  // How the elements of one operand become words.
  struct Format {
    using Convert = void (*)(const Format& format, const char* first, const char* second,
                             int64_t stride, int64_t count, uint32_t* words);

    int64_t width = 0;
    Convert convert = nullptr;  // `second` has the pairs' other halves, which are 0 if it is null.
    std::array<uint32_t, 256> table{};  // For a type of a byte that no instruction converts.
  };

 private:
  void MultiplyPatches(const Gemm& gemm) const;
  void MultiplyMatrices(const Gemm& gemm) const;  // The rows and the depth have one axis each.
  RightOperand ToWords(const Format& format, const char* first, const RightOperand& block,
                       uint32_t* words) const;

  std::optional<AmxGemm> amx_;
  GemmFunction multiply_ = nullptr;
  int64_t terms_per_word_ = 1;
  bool is_a_float_;
  Format a_;
  Format b_;
};

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_NARROW_GEMM_H_
