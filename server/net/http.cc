#include "server/net/http.h"

#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "compiler/base/status_macros.h"

namespace hlod {
namespace {

constexpr absl::Duration kPatience = absl::Seconds(5);
constexpr size_t kMaxHeadBytes = 64 << 10;

absl::StatusOr<std::string> ReceiveHead(Socket& socket) {
  const absl::Time deadline = absl::Now() + kPatience;
  std::string head;
  while (!absl::StrContains(head, "\r\n\r\n")) {
    if (head.size() > kMaxHeadBytes || absl::Now() > deadline) return absl::AbortedError("");
    char chunk[4096];
    HLOD_ASSIGN_OR_RETURN(const size_t count, socket.ReceiveSome(chunk, sizeof(chunk)));
    head.append(chunk, count);
  }
  return head;
}

std::string AuthorizationIn(const std::vector<std::string_view>& lines) {
  constexpr std::string_view kName = "authorization:";
  for (const std::string_view line : lines) {
    if (!absl::StartsWithIgnoreCase(line, kName)) continue;
    return std::string(absl::StripAsciiWhitespace(line.substr(kName.size())));
  }
  return "";
}

}  // namespace

void ServeHttp(Socket& socket, absl::FunctionRef<HttpResponse(const HttpRequest&)> answer) {
  socket.CheckWhileWaiting(kPatience, [] { return absl::DeadlineExceededError(""); });
  const absl::StatusOr<std::string> head = ReceiveHead(socket);
  if (!head.ok()) return;
  const std::vector<std::string_view> lines = absl::StrSplit(*head, "\r\n");
  const std::vector<std::string_view> words = absl::StrSplit(lines[0], ' ');

  HttpResponse response;
  if (words.size() != 3) {
    response = {.status = "400 Bad Request", .body = "not an HTTP request\n"};
  } else if (words[0] != "GET" && words[0] != "HEAD") {
    response = {.status = "405 Method Not Allowed", .headers = "Allow: GET, HEAD\r\n"};
  } else {
    response = answer({.path = std::string(words[1].substr(0, words[1].find('?'))),
                       .authorization = AuthorizationIn(lines)});
  }
  socket
      .Send(absl::StrCat("HTTP/1.1 ", response.status, "\r\nContent-Type: ", response.content_type,
                         "\r\nContent-Length: ", response.body.size(),
                         "\r\nCache-Control: no-store\r\nX-Content-Type-Options: nosniff"
                         "\r\nConnection: close\r\n",
                         response.headers, "\r\n"),
            words[0] == "HEAD" ? std::string_view() : response.body)
      .IgnoreError();
}

}  // namespace hlod
