// A matrix product on Intel's AMX, whose registers each hold 16 rows of 16 words. A word is two
// bf16 or four bytes that are neighbours along the depth.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_AMX_GEMM_H_
#define HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_AMX_GEMM_H_

#include <array>
#include <cstdint>
#include <optional>

#include "backends/cpu/runtime/routines/gemm.h"

namespace hlod::cpu {

class AmxGemm {
 public:
  // It takes this many rows and columns at a time, about so many times as fast as in f32.
  static constexpr int64_t kSide = 32;
  static constexpr int64_t kSpeedUp = 6;

  // An f32 result takes operands of bf16 or any type of a byte, and an s32 result s8 and u8. There
  // is none for other types, or if the processor or the operating system rules AMX out.
  static std::optional<AmxGemm> For(ElementType result, ElementType a, ElementType b, Isa isa);

  // Whether each operand is contiguous along one of its two axes.
  static bool Takes(const Gemm& gemm);

  void operator()(const Gemm& gemm) const;

  struct Format {
    ElementType type;
    bool is_converted = false;
    std::array<uint16_t, 256> table{};  // Then each byte's value in bf16.
  };

 private:
  AmxGemm(ElementType result, ElementType a, ElementType b);

  ElementType result_;
  Format a_;
  Format b_;
};

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_AMX_GEMM_H_
