#include "server/base/secret_file.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/base/status_macros.h"
#include "server/base/file.h"

namespace hlod {

absl::Status SecretLine::Fault(std::string_view cause) const {
  return absl::InvalidArgumentError(absl::StrCat(path.native(), ", line ", number, ": ", cause));
}

absl::StatusOr<std::vector<SecretLine>> ReadSecretLines(const std::filesystem::path& path) {
  HLOD_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  std::vector<SecretLine> lines;
  int number = 0;
  for (const std::string_view line :
       absl::StrSplit(absl::StripPrefix(text, "\xEF\xBB\xBF"), '\n')) {
    ++number;
    std::vector<std::string> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    words.erase(std::ranges::find(words, "#"), words.end());
    if (words.empty() || words[0].starts_with('#')) continue;
    lines.push_back({path, number, std::move(words)});
  }
  return lines;
}

}  // namespace hlod
