#include "compiler/hlo/text/scanner.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace hlod {
namespace {

bool IsNameCharacter(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-'; }
bool IsWordCharacter(char c) { return IsNameCharacter(c) || c == '+' || c == '?' || c == '>'; }
bool IsOpening(char c) { return c == '(' || c == '[' || c == '{'; }
bool IsClosing(char c) { return c == ')' || c == ']' || c == '}'; }

}  // namespace

Scanner::Scanner(std::string_view text, const CancelFlag* cancel)
    : text_(absl::StripPrefix(text, "\xEF\xBB\xBF")), cancel_(cancel) {}

size_t Scanner::Mark() {
  while (position_ < text_.size()) {
    const char c = text_[position_];
    if (absl::ascii_isspace(c)) {
      ++position_;
    } else if (c == '/' && text_.substr(position_, 2) == "//") {
      position_ = std::min(text_.find('\n', position_), text_.size());
    } else if (c == '/' && text_.substr(position_, 2) == "/*") {
      const size_t close = text_.find("*/", position_ + 2);
      if (close == std::string_view::npos) {
        FailAt(position_, "the comment never ends");
      } else {
        position_ = close + 2;
      }
    } else {
      break;
    }
  }
  return position_;
}

std::string_view Scanner::Take(size_t length) {
  const std::string_view taken = Rest().substr(0, length);
  position_ += taken.size();
  return taken;
}

void Scanner::Rewind(size_t mark) {
  if (ok()) position_ = mark;
}

void Scanner::FailAt(size_t mark, std::string_view message) {
  FailAt(mark, absl::InvalidArgumentError(message));
}

void Scanner::FailAt(size_t mark, const absl::Status& status) {
  if (status.ok() || !ok()) return;
  constexpr size_t kMaxShown = 60;
  const std::string_view before = text_.substr(0, mark);
  const size_t line_start = before.rfind('\n') + 1;  // npos + 1 is 0.
  std::string_view shown = text_.substr(mark, kMaxShown);
  shown = shown.substr(0, shown.find_first_of("\r\n"));
  status_ = absl::Status(
      status.code(),
      absl::StrCat("line ", std::ranges::count(before, '\n') + 1, ", column ",
                   mark - line_start + 1, ": ", status.message(), ", at ",
                   shown.empty() ? "the end" : absl::StrCat("`", absl::CHexEscape(shown), "`")));
  position_ = text_.size();
}

bool Scanner::Accept(char symbol) {
  if (Peek() != symbol) return false;
  ++position_;
  return true;
}

bool Scanner::Accept(std::string_view symbols) {
  if (!text_.substr(Mark()).starts_with(symbols)) return false;
  position_ += symbols.size();
  return true;
}

bool Scanner::AcceptKeyword(std::string_view keyword) {
  const size_t end = Mark() + keyword.size();
  return !(end < text_.size() && IsNameCharacter(text_[end])) && Accept(keyword);
}

void Scanner::Expect(char symbol) {
  if (!Accept(symbol)) Expect(std::string_view(&symbol, 1));
}

void Scanner::Expect(std::string_view symbols) {
  if (!Accept(symbols)) Fail(absl::StrCat("expected '", symbols, "'"));
}

std::string_view Scanner::Name() {
  Accept('%');
  if (const char first = Peek(); !absl::ascii_isalpha(first) && first != '_') {
    Fail("expected a name");
  }
  const size_t start = position_;
  while (position_ < text_.size() && IsNameCharacter(text_[position_])) ++position_;
  return text_.substr(start, position_ - start);
}

int64_t Scanner::Int() {
  int64_t value = 0;
  const auto [end, error] =
      std::from_chars(text_.data() + Mark(), text_.data() + text_.size(), value);
  if (error == std::errc()) {
    position_ = end - text_.data();
  } else {
    Fail(error == std::errc::result_out_of_range ? "the integer is out of range"
                                                 : "expected an integer");
  }
  return value;
}

std::string_view Scanner::QuotedText() {
  const size_t start = Mark();
  Expect('"');
  while (position_ < text_.size() && text_[position_] != '"') {
    position_ += text_[position_] == '\\' ? 2 : 1;
  }
  if (position_ >= text_.size()) {
    position_ = text_.size();
    FailAt(start, "the string never ends");
    return {};
  }
  ++position_;
  return text_.substr(start + 1, position_ - start - 2);
}

std::string Scanner::String() {
  const size_t start = Mark();
  std::string value;
  if (!absl::CUnescape(QuotedText(), &value)) FailAt(start, "the string has a bad escape");
  return value;
}

std::string_view Scanner::Word() {
  const size_t start = Mark();
  while (position_ < text_.size() && IsWordCharacter(text_[position_])) ++position_;
  if (position_ == start) Fail("expected a value");
  return text_.substr(start, position_ - start);
}

std::string_view Scanner::SkipValue() {
  const size_t start = Mark();
  while (position_ < text_.size()) {
    const char c = text_[position_];
    if (absl::ascii_isspace(c) || c == ',' || c == '/' || IsClosing(c)) break;
    if (c == '"') {
      QuotedText();
    } else {
      ++position_;
      if (IsOpening(c)) SkipToClose();
    }
  }
  if (position_ == start) Fail("expected a value");
  return text_.substr(start, position_ - start);
}

void Scanner::SkipToClose() {
  const size_t start = position_;
  for (int64_t depth = 1; depth > 0;) {
    if (AtEnd()) return FailAt(start - 1, "the bracket is never closed");
    const char c = text_[position_];
    if (c == '"') {
      QuotedText();
    } else {
      ++position_;
      depth += (IsOpening(c) ? 1 : 0) - (IsClosing(c) ? 1 : 0);
    }
  }
}

}  // namespace hlod
