#include "server/cli/text_encoding.h"

#include <iconv.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace hlod::cli {
namespace {

std::optional<std::string> FromUtf16(std::string_view bytes) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  std::string text(2 * bytes.size(), '\0');
  char* in = const_cast<char*>(bytes.data());
  char* out = text.data();
  size_t in_left = bytes.size(), out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left != 0) return std::nullopt;
  text.resize(text.size() - out_left);
  return text;
}

// Every serialized module has some, in its tags and lengths.
bool HasControlBytes(std::string_view bytes) {
  return std::ranges::any_of(
      bytes, [](unsigned char byte) { return byte < ' ' && !absl::ascii_isspace(byte); });
}

}  // namespace

std::optional<std::string> DecodeText(std::string_view bytes) {
  std::optional<std::string> text;
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    text = FromUtf16(bytes);
  } else if (!HasControlBytes(bytes)) {
    text = absl::StripPrefix(bytes, "\xEF\xBB\xBF");
  }
  if (text) absl::StrReplaceAll({{"\r\n", "\n"}, {"\r", "\n"}}, &*text);
  return text;
}

}  // namespace hlod::cli
