#ifndef HLOD_BACKENDS_CPU_RUNTIME_ISA_H_
#define HLOD_BACKENDS_CPU_RUNTIME_ISA_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace hlod::cpu {

// An instruction set that code is generated for: a family of processors, and what it has beyond
// their least. Two sets need not include each other.
struct Isa {
  enum class Family : uint8_t { kX86 };

  enum Feature : uint32_t {
    kAvx2 = 1 << 0,    // With FMA, F16C and the rest of x86-64-v3.
    kAvx512 = 1 << 1,  // F, BW, CD, DQ and VL, as in x86-64-v4.

    // Of AVX-512. Only the runtime uses these, where it finds them, so no artifact needs them.
    kVnni = 1 << 2,
    kBf16 = 1 << 3,
    kAmx = 1 << 4,  // For bf16 and bytes.
  };

  constexpr bool Has(Feature feature) const { return (features & feature) != 0; }

  // Whether a processor with this set runs code for `other`.
  constexpr bool Includes(Isa other) const {
    return family == other.family && (other.features & ~features) == 0;
  }

  constexpr int vector_bytes() const { return Has(kAvx512) ? 64 : Has(kAvx2) ? 32 : 16; }

  bool operator==(const Isa&) const = default;

  uint32_t features = 0;
  Family family = Family::kX86;
};

inline constexpr Isa kBaselineIsa = {};
inline constexpr Isa kAvx2Isa = {Isa::kAvx2};
inline constexpr Isa kAvx512Isa = {Isa::kAvx2 | Isa::kAvx512};

// The sets that requests and artifacts can name, the most capable last.
struct NamedIsa {
  std::string_view name;
  Isa isa;
  std::string_view processor;  // As LLVM calls it.
};
inline constexpr NamedIsa kNamedIsas[] = {
    {"baseline", kBaselineIsa, "x86-64"},
    {"avx2", kAvx2Isa, "x86-64-v3"},
    {"avx512", kAvx512Isa, "x86-64-v4"},
};

// All that this machine has.
Isa HostIsa();

// The most capable named set that `isa` includes.
const NamedIsa& BestWithin(Isa isa);
inline std::string_view NameOf(Isa isa) { return BestWithin(isa).name; }

absl::StatusOr<Isa> IsaNamed(std::string_view name);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_ISA_H_
