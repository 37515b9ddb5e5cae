#include "server/cli/report.h"

#include <algorithm>
#include <functional>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "compiler/base/status_macros.h"
#include "server/base/file.h"
#include "server/base/size_text.h"

namespace hlod::cli {

std::string DescribeValue(const Literal& value) {
  constexpr int64_t kMaxElements = 256;
  constexpr int64_t kEdge = 4;
  const Shape& shape = value.shape();
  if (shape.is_token() || shape.element_count() == 0) return shape.ToString();
  const int64_t count = shape.element_count();
  if (count <= kMaxElements) return absl::StrCat(shape.ToString(), " ", value.ToString());
  std::vector<std::string> shown;
  for (int64_t i = 0; i < kEdge; ++i) shown.push_back(value.GetScalar(i).ToString());
  shown.emplace_back("...");
  for (int64_t i = count - kEdge; i < count; ++i) shown.push_back(value.GetScalar(i).ToString());
  return absl::StrCat(shape.ToString(), " {", absl::StrJoin(shown, ", "), "}");
}

std::string DescribeCompile(const v1::CompileResponse& response, absl::Duration elapsed) {
  const v1::CompileStatistics& statistics = response.statistics();
  std::string text = absl::StrFormat("compile: %.2f ms%s\n", absl::ToDoubleMilliseconds(elapsed),
                                     response.from_cache() ? ", from the cache" : "");
  if (!response.from_cache()) {
    for (const v1::CompileStatistics::Phase& phase : statistics.phases()) {
      absl::StrAppendFormat(&text, "  %-16s %9.2f ms\n", phase.name(), 1e3 * phase.seconds());
    }
  }
  absl::StrAppendFormat(&text, "kernels: %d (%d compiled), copies: %d, scratch: %s\n",
                        statistics.kernels(), statistics.compiled_kernels(), statistics.copies(),
                        DescribeBytes(statistics.temp_bytes()));
  return text;
}

std::string DescribeProfile(std::vector<v1::ProfileStep> steps) {
  constexpr int kMaxNames = 8;
  std::ranges::stable_sort(steps, std::greater(), &v1::ProfileStep::nanoseconds);
  double total = 0;
  for (const v1::ProfileStep& step : steps) total += static_cast<double>(step.nanoseconds());
  std::string text =
      absl::StrFormat("%10s %6s %8s  %-10s %s\n", "us", "%", "calls", "kind", "instructions");
  for (const v1::ProfileStep& step : steps) {
    const auto& names = step.instructions();
    std::string shown =
        absl::StrJoin(names.begin(), names.begin() + std::min(names.size(), kMaxNames), " ");
    if (names.size() > kMaxNames)
      absl::StrAppend(&shown, " and ", names.size() - kMaxNames, " more");
    const auto nanoseconds = static_cast<double>(step.nanoseconds());
    absl::StrAppendFormat(&text, "%10.1f %6.1f %8d  %-10s %s (%d task%s)\n", nanoseconds / 1e3,
                          100 * nanoseconds / std::max(total, 1.0), step.calls(), step.kind(),
                          absl::Utf8SafeCEscape(shown), step.tasks(), step.tasks() == 1 ? "" : "s");
  }
  return text;
}

absl::Status WriteDumps(const v1::CompileResponse& response, const std::filesystem::path& folder) {
  if (response.dumps().empty()) return absl::OkStatus();
  HLOD_RETURN_IF_ERROR(MakeFolder(folder));
  for (const auto& [name, text] : response.dumps()) {
    // The daemon chooses the names, but not the folder.
    HLOD_RETURN_IF_ERROR(WriteFile(folder / std::filesystem::path(name).filename(), text));
  }
  return absl::OkStatus();
}

}  // namespace hlod::cli
