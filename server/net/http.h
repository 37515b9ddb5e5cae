#ifndef HLOD_SERVER_NET_HTTP_H_
#define HLOD_SERVER_NET_HTTP_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "client_libs/cpp/socket.h"

// As much of HTTP/1.1 as probes, scrapers and a read-only page need.
namespace hlod {

struct HttpRequest {
  std::string path;  // Without the query.
  std::string authorization;
};

struct HttpResponse {
  std::string status = "200 OK";
  std::string content_type = "text/plain; charset=utf-8";
  std::string headers;  // Further lines, each ending in \r\n.
  std::string body;
};

// Answers one GET or HEAD request, or gives up on a client that takes over five seconds.
void ServeHttp(Socket& socket, absl::FunctionRef<HttpResponse(const HttpRequest&)> answer);

}  // namespace hlod

#endif  // HLOD_SERVER_NET_HTTP_H_
