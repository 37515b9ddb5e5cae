#include "backends/cpu/runtime/isa.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace hlod::cpu {

Isa HostIsa() {
  Isa isa;
  if (__builtin_cpu_supports("x86-64-v3")) isa.features |= Isa::kAvx2;
  if (__builtin_cpu_supports("x86-64-v4")) isa.features |= Isa::kAvx512;
  if (__builtin_cpu_supports("avx512vnni")) isa.features |= Isa::kVnni;
  if (__builtin_cpu_supports("avx512bf16")) isa.features |= Isa::kBf16;
  if (__builtin_cpu_supports("amx-bf16") && __builtin_cpu_supports("amx-int8"))
    isa.features |= Isa::kAmx;
  return isa;
}

const NamedIsa& BestWithin(Isa isa) {
  const NamedIsa* best = kNamedIsas;
  for (const NamedIsa& named : kNamedIsas) {
    if (isa.Includes(named.isa)) best = &named;
  }
  return *best;
}

absl::StatusOr<Isa> IsaNamed(std::string_view name) {
  for (const NamedIsa& named : kNamedIsas) {
    if (named.name == name) return named.isa;
  }
  auto spell = [](std::string* text, const NamedIsa& named) { *text += named.name; };
  const absl::Span<const NamedIsa> all = kNamedIsas;
  return absl::InvalidArgumentError(
      absl::StrCat("unknown CPU architecture \"", name, "\": choose ",
                   absl::StrJoin(all.first(all.size() - 1), ", ", spell), " or ", all.back().name));
}

}  // namespace hlod::cpu
