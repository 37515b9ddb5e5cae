#include "server/front/tokens.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "backends/artifact/envelope.h"
#include "compiler/base/status_macros.h"
#include "server/base/secret_file.h"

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
  HLOD_ASSIGN_OR_RETURN(const std::vector<SecretLine> lines, ReadSecretLines(path));
  Tokens tokens;
  for (const SecretLine& line : lines) {
    const std::vector<std::string>& words = line.words;
    if (words.size() > 2) return line.Fault("a line is USER TOKEN, or TOKEN alone");
    if (words.back().size() < kMinTokenBytes ||
        !std::ranges::all_of(words.back(), absl::ascii_isgraph)) {
      return line.Fault("a token is 16 or more ASCII characters; try `openssl rand -hex 32`");
    }
    std::string user = words.size() == 2 ? words[0] : absl::StrCat("line ", line.number);
    if (!tokens.users_.emplace(Sha256(words.back()), std::move(user)).second) {
      return line.Fault("an earlier line has the same token");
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
