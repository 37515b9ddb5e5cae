#include <cstddef>
#include <cstdint>

#include "compiler/hlo/text/parser.h"
#include "tests/fuzz/round_trip.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  hlod::RequireSoundReading(
      hlod::ParseModule({reinterpret_cast<const char*>(data), size}, hlod::kFuzzLimits));
  return 0;
}
