#include "server/monitoring/log.h"

#include <memory>

#include "absl/log/globals.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/str_format.h"
#include "spdlog/logger.h"
#include "spdlog/sinks/stdout_sinks.h"
#include "utf8_validity.h"

namespace hlod {
namespace {

// Set before other threads start.
spdlog::logger* logger = nullptr;
LogFormat log_format = LogFormat::kText;

spdlog::level::level_enum ToSpdlog(LogLevel level) {
  return static_cast<spdlog::level::level_enum>(spdlog::level::debug + static_cast<int>(level));
}

// As a JSON string.
void AppendQuoted(std::string& line, std::string_view text) {
  constexpr size_t kMaxBytes = 4000;
  line += '"';
  for (const char byte : Excerpt(text, kMaxBytes)) {
    if (static_cast<unsigned char>(byte) < ' ' || byte == '\x7f') {
      absl::StrAppendFormat(&line, "\\u%04x", static_cast<int>(byte));
      continue;
    }
    if (byte == '"' || byte == '\\') line += '\\';
    line += byte;
  }
  line += '"';
}

class LibrarySink final : public absl::LogSink {
  void Send(const absl::LogEntry& entry) override {
    const bool is_error = entry.log_severity() >= absl::LogSeverity::kError;
    Log(is_error ? LogLevel::kError : LogLevel::kDebug, "library",
        {{"message", entry.text_message()}});
  }
};

}  // namespace

void StartLogging(LogLevel level, LogFormat format) {
  log_format = format;
  logger = new spdlog::logger("hlod", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_level(ToSpdlog(level));
  logger->set_pattern(format == LogFormat::kJson
                          ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})"
                          : "%Y-%m-%dT%H:%M:%S.%eZ %l %v",
                      spdlog::pattern_time_type::utc);
  absl::SetStderrThreshold(absl::LogSeverity::kFatal);
  absl::AddLogSink(new LibrarySink);
}

bool IsLogged(LogLevel level) { return logger != nullptr && logger->should_log(ToSpdlog(level)); }

void Log(LogLevel level, std::string_view event, std::initializer_list<LogField> fields) {
  if (!IsLogged(level)) return;
  const bool is_json = log_format == LogFormat::kJson;
  std::string line = is_json ? absl::StrCat(R"("event":")", event, "\"") : std::string(event);
  for (const LogField& field : fields) {
    absl::StrAppend(&line, is_json ? ",\"" : " ", field.name, is_json ? "\":" : "=");
    if (field.is_text) {
      AppendQuoted(line, field.value);
    } else {
      line += field.value;
    }
  }
  logger->log(ToSpdlog(level), spdlog::string_view_t(line));
}

std::string Excerpt(std::string_view text, size_t max_bytes) {
  const size_t kept = utf8_range::SpanStructurallyValid(text.substr(0, max_bytes));
  return absl::StrCat(text.substr(0, kept), kept < text.size() ? "..." : "");
}

}  // namespace hlod
