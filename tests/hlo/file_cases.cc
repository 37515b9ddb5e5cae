#include "tests/hlo/file_cases.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace hlod {
namespace {

FileCase ReadCase(std::string_view text) {
  FileCase result;
  const std::string unwrapped = absl::StrReplaceAll(text, {{"\n//   ", " "}});
  for (std::string_view line : absl::StrSplit(unwrapped, '\n')) {
    if (absl::ConsumePrefix(&line, "// in: ")) {
      result.arguments.emplace_back(line);
    } else if (absl::ConsumePrefix(&line, "// out: ")) {
      result.results.emplace_back(line);
    } else if (absl::ConsumePrefix(&line, "// tolerance: ")) {
      result.tolerance = std::stod(std::string(line));
    } else if (!line.starts_with("//")) {
      absl::StrAppend(&result.module, line, "\n");
      if (absl::ConsumePrefix(&line, "HloModule ")) result.name = line.substr(0, line.find(','));
    }
  }
  return result;
}

}  // namespace

std::vector<FileCase> ReadFileCases() {
  std::vector<FileCase> cases;
  for (const auto& entry : std::filesystem::directory_iterator("tests/hlo")) {
    if (entry.path().extension() != ".hlo") continue;
    std::ifstream file(entry.path());
    const std::string text(std::istreambuf_iterator<char>(file), {});
    for (const std::string_view part : absl::StrSplit(text, "\n\n"))
      cases.push_back(ReadCase(part));
  }
  std::ranges::sort(cases, {}, &FileCase::name);
  return cases;
}

}  // namespace hlod
