#include "server/front/tokens.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "backends/artifact/envelope.h"
#include "compiler/base/status_macros.h"
#include "server/file.h"

namespace hlod {
namespace {

constexpr size_t kMinTokenBytes = 16;

std::string TokenIn(std::string_view authorization) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(authorization, absl::MaxSplits(' ', 1));
  if (absl::EqualsIgnoreCase(parts.first, "bearer")) return std::string(parts.second);
  std::string login;
  if (!absl::EqualsIgnoreCase(parts.first, "basic") ||
      !absl::Base64Unescape(parts.second, &login)) {
    return "";
  }
  return login.substr(login.find(':') + 1);
}

}  // namespace

absl::StatusOr<Tokens> Tokens::Read(const std::filesystem::path& path) {
  HLOD_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  Tokens tokens;
  int number = 0;
  for (const std::string_view line :
       absl::StrSplit(absl::StripPrefix(text, "\xEF\xBB\xBF"), '\n')) {
    ++number;
    const std::vector<std::string_view> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (words.empty() || words[0].starts_with('#')) continue;
    const auto fault = [&](std::string_view cause) {
      return absl::InvalidArgumentError(
          absl::StrCat(path.native(), ", line ", number, ": ", cause));
    };
    if (words.size() > 2) return fault("a line is USER TOKEN, or TOKEN alone");
    if (words.back().size() < kMinTokenBytes ||
        !std::ranges::all_of(words.back(), absl::ascii_isgraph)) {
      return fault("a token is 16 or more ASCII characters; try `openssl rand -hex 32`");
    }
    std::string user = words.size() == 2 ? std::string(words[0]) : absl::StrCat("line ", number);
    if (!tokens.users_.emplace(Sha256(words.back()), std::move(user)).second) {
      return fault("an earlier line has the same token");
    }
  }
  if (tokens.are_required()) return tokens;
  return absl::InvalidArgumentError(absl::StrCat(path.native(), " holds no token"));
}

absl::StatusOr<std::string> Tokens::UserOf(std::string_view authorization) const {
  if (!are_required()) return std::string();
  if (authorization.empty()) return absl::UnauthenticatedError("this daemon needs a token");
  const auto found = users_.find(Sha256(TokenIn(authorization)));
  if (found == users_.end()) return absl::UnauthenticatedError("the token is not this daemon's");
  return found->second;
}

}  // namespace hlod
