#ifndef HLOD_SERVER_MONITORING_LOG_H_
#define HLOD_SERVER_MONITORING_LOG_H_

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

#include "absl/strings/str_cat.h"

namespace hlod {

enum class LogLevel { kDebug, kInfo, kWarning, kError };
enum class LogFormat { kText, kJson };

struct LogField {
  LogField(std::string_view name, std::string_view text) : name(name), value(text), is_text(true) {}
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  LogField(std::string_view name, Number number) : name(name), value(absl::StrCat(number)) {}

  std::string_view name;
  std::string value;
  bool is_text = false;
};

// Sends log lines, those of gRPC and protobuf too, to the standard error. Until then there are
// none.
void StartLogging(LogLevel level, LogFormat format);

bool IsLogged(LogLevel level);

// Writes one line. Whatever bytes a field holds, they stay within its quotes.
void Log(LogLevel level, std::string_view event, std::initializer_list<LogField> fields = {});

// As much of a client's text as is valid UTF-8 and fits in `max_bytes`, then "..." if there is
// more.
std::string Excerpt(std::string_view text, size_t max_bytes);

}  // namespace hlod

#endif  // HLOD_SERVER_MONITORING_LOG_H_
