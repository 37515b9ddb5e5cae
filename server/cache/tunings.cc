#include "server/cache/tunings.h"

#include <cstdlib>
#include <string_view>

#include "absl/base/no_destructor.h"
#include "absl/strings/string_view.h"

namespace hlod {
namespace {

absl::StatusOr<Tunings> ReadTunings() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here changes the environment.
  const std::string_view selector = absl::NullSafeStringView(std::getenv("HLOD_CPU_SELECTOR"));
  if (selector.empty() || selector == "hlod") return Tunings();
  if (selector == "llvm") return Tunings{.cpu = {.uses_own_selector = 0}};
  return absl::InvalidArgumentError("HLOD_CPU_SELECTOR must be hlod or llvm");
}

}  // namespace

const absl::StatusOr<Tunings>& TuningsOfProcess() {
  static const absl::NoDestructor<absl::StatusOr<Tunings>> kTunings(ReadTunings());
  return *kTunings;
}

}  // namespace hlod
