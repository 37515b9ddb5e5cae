#ifndef HLOD_COMPILER_TARGET_TUNING_KEY_H_
#define HLOD_COMPILER_TARGET_TUNING_KEY_H_

#include <string>
#include <string_view>
#include <type_traits>

#include "compiler/hlo/syntax/fingerprint.h"

namespace hlod {

// Stands for all settings of a tuning in a cache's key.
template <typename Tuning>
std::string TuningKey(const Tuning& tuning) {
  static_assert(std::has_unique_object_representations_v<Tuning>, "use only int64_t in a tuning");
  return Fingerprint(std::string_view(reinterpret_cast<const char*>(&tuning), sizeof(tuning)));
}

}  // namespace hlod

#endif  // HLOD_COMPILER_TARGET_TUNING_KEY_H_
