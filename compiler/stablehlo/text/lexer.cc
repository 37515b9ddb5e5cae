#include "compiler/stablehlo/text/lexer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace hlod::mlir {
namespace {

bool IsInIdentifier(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '$'; }

size_t CountWhile(std::string_view text, auto predicate) {
  return std::ranges::find_if_not(text, predicate) - text.begin();
}

}  // namespace

Lexer::Level::Level(Lexer& lexer) : lexer_(lexer) {
  if (++lexer.depth_ <= kMaxNesting) return;
  lexer.FailAt(lexer.Mark(),
               absl::ResourceExhaustedError(absl::StrCat("it nests over ", kMaxNesting, " deep")));
}

bool Lexer::AtIdentifier() { return absl::ascii_isalpha(Peek()) || Peek() == '_'; }
bool Lexer::AtNumber() { return absl::ascii_isdigit(Peek()) || Peek() == '-'; }

std::string_view Lexer::Identifier() {
  if (!AtIdentifier()) Fail("expected a name");
  return Take(CountWhile(Rest(), IsInIdentifier));
}

void Lexer::ExpectKeyword(std::string_view keyword) {
  if (!AcceptKeyword(keyword)) Fail(absl::StrCat("expected '", keyword, "'"));
}

std::string_view Lexer::AcceptKey() {
  if (!AtIdentifier()) return {};
  const size_t start = Mark();
  const std::string_view name = Identifier();
  if (Accept('=')) return name;
  Rewind(start);
  return {};
}

std::string_view Lexer::NameAfter(char sigil) {
  Expect(sigil);
  const size_t length = CountWhile(Rest(), [](char c) { return IsInIdentifier(c) || c == '-'; });
  if (length == 0) Fail("expected a name");
  return Take(length);
}

std::string_view Lexer::Number() {
  if (!AtNumber()) Fail("expected a number");
  return Take(CountWhile(Rest(), [](char c) { return IsInIdentifier(c) || c == '-' || c == '+'; }));
}

std::string_view Lexer::RawQuoted() {
  if (Peek() != '"') Fail("expected a string");
  const std::string_view rest = Rest();
  for (size_t end = 1; end < rest.size(); ++end) {
    if (rest[end] == '"') return Take(end + 1).substr(1, end - 1);
    if (rest[end] == '\n') break;
    if (rest[end] == '\\') ++end;
  }
  Fail("the string never ends");
  return {};
}

std::string_view Lexer::Quoted(Document& document) {
  const size_t start = Mark();
  const std::string_view raw = RawQuoted();
  if (raw.find('\\') == std::string_view::npos) return raw;
  std::string text;
  for (size_t i = 0; i < raw.size(); ++i) {
    std::string byte;
    if (raw[i] != '\\') {
      text += raw[i];
    } else if (const size_t named = std::string_view("\\\"nt").find(raw[++i]); named < 4) {
      text += "\\\"\n\t"[named];
    } else if (absl::HexStringToBytes(raw.substr(i++, 2), &byte)) {
      text += byte;
    } else {
      FailAt(start, "the string has a bad escape");
    }
  }
  return document.Keep(std::move(text));
}

std::string_view Lexer::SkipGroup() {
  const size_t start = Mark();
  const std::string_view all = Rest();
  int64_t depth = 0;
  do {
    const char c = Peek();
    if (AtEnd()) {
      FailAt(start, "the bracket is never closed");
      return {};
    }
    if (c == '"') {
      RawQuoted();
    } else if (!Accept("->") && !Accept(">=")) {
      Take(1);
      if (c == '<' || c == '(' || c == '[' || c == '{') ++depth;
      if (c == '>' || c == ')' || c == ']' || c == '}') --depth;
    }
  } while (depth > 0);
  const size_t length = all.size() - remaining();
  return length < 2 ? std::string_view() : all.substr(1, length - 2);
}

}  // namespace hlod::mlir
