#include "backends/cpu/runtime/isa.h"

#include "absl/strings/str_cat.h"

namespace hlod::cpu {
namespace {

constexpr std::string_view kNames[] = {"baseline", "avx2", "avx512"};

}  // namespace

Isa HostIsa() {
  if (__builtin_cpu_supports("x86-64-v4")) return Isa::kAvx512;
  return __builtin_cpu_supports("x86-64-v3") ? Isa::kAvx2 : Isa::kBaseline;
}

std::string_view NameOf(Isa isa) { return kNames[static_cast<int>(isa)]; }

absl::StatusOr<Isa> IsaNamed(std::string_view name) {
  for (const Isa isa : {Isa::kBaseline, Isa::kAvx2, Isa::kAvx512}) {
    if (NameOf(isa) == name) return isa;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("unknown CPU architecture \"", name, "\": choose baseline, avx2 or avx512"));
}

}  // namespace hlod::cpu
