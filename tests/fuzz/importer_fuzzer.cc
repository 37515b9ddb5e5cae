#include <cstddef>
#include <cstdint>

#include "absl/log/globals.h"
#include "compiler/hlo/wire/import.h"
#include "tests/fuzz/round_trip.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);  // Protobuf logs each bad string.
  hlod::xla::HloModuleProto proto;
  if (!proto.ParseFromArray(data, static_cast<int>(size))) return -1;  // Keeps it from the corpus.
  hlod::RequireSoundReading(hlod::ImportModule(proto, hlod::kFuzzLimits));
  return 0;
}
