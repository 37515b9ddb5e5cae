#include <cstddef>
#include <cstdint>

#include "compiler/stablehlo/read.h"
#include "tests/fuzz/round_trip.h"

// Its seeds decide whether it works on text or on bytecode.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  hlod::RequireSoundReading(hlod::ReadStablehlo(bytes, hlod::kFuzzLimits));
  hlod::OutlineOfStablehlo(bytes);
  return 0;
}
