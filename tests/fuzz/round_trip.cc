#include "tests/fuzz/round_trip.h"

#include <cstdio>
#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "compiler/hlo/syntax/fingerprint.h"
#include "compiler/hlo/text/parser.h"
#include "compiler/hlo/text/printer.h"
#include "compiler/hlo/wire/export.h"
#include "compiler/hlo/wire/import.h"

namespace hlod {

absl::Status CheckRoundTrips(const Module& module) {
  const std::string text = ToText(module);
  const std::string fingerprint = Fingerprint(module);
  auto check = [&](std::string_view format, const absl::StatusOr<Module>& again) {
    if (again.ok() && Fingerprint(*again) == fingerprint) return absl::OkStatus();
    return absl::InternalError(
        absl::StrCat("through ", format, ",\n", text, "became\n",
                     again.ok() ? ToText(*again) : again.status().ToString()));
  };
  absl::Status status = check("text", ParseModule(text));
  status.Update(check("the wire format", ImportModule(ExportModule(module))));
  return status;
}

void RequireSoundReading(const absl::StatusOr<Module>& module) {
  const absl::Status status = module.ok() ? CheckRoundTrips(*module) : module.status();
  if (status.ok() || absl::IsInvalidArgument(status) || absl::IsUnimplemented(status) ||
      absl::IsResourceExhausted(status)) {
    return;
  }
  std::fputs(status.ToString().c_str(), stderr);
  std::abort();
}

}  // namespace hlod
