#include "compiler/stablehlo/text/dense_text.h"

#include <charconv>
#include <string>
#include <utility>

#include "absl/strings/charconv.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "compiler/hlo/element.h"
#include "compiler/hlo/float_format.h"

namespace hlod::mlir {
namespace {

// MLIR's integers have no sign, so `255 : i8` and `-1 : i8` are the same. A float that is written
// in hexadecimal is its bits.
std::optional<uint64_t> BitsOf(std::string_view word, ElementType type) {
  const int width = type == ElementType::kPred ? 1 : BitWidth(type);
  if (word == "true" || word == "false") {
    return width == 1 ? std::optional<uint64_t>(word == "true") : std::nullopt;
  }
  std::string_view digits = word;
  const bool is_negative = absl::ConsumePrefix(&digits, "-");
  const bool is_hex = absl::ConsumePrefix(&digits, "0x");
  if (IsFloat(type) && !is_hex) {
    double real = 0;
    return absl::SimpleAtod(word, &real) ? std::optional(EncodeFloat(type, real)) : std::nullopt;
  }
  uint64_t magnitude = 0;
  const char* end = digits.data() + digits.size();
  const auto read = std::from_chars(digits.data(), end, magnitude, is_hex ? 16 : 10);
  if (read.ec != std::errc() || read.ptr != end) return std::nullopt;
  if (!is_negative)
    return LowBits(magnitude, width) == magnitude ? std::optional(magnitude) : std::nullopt;
  const bool fits = IsSigned(type) && magnitude <= uint64_t{1} << (width - 1);
  return fits ? std::optional(LowBits(-magnitude, width)) : std::nullopt;
}

void ParseRows(const Shape& shape, int64_t dimension, Lexer& lexer, std::string& bytes) {
  if (dimension == shape.rank()) return ParseElement(shape.type(), lexer, bytes);
  const size_t start = lexer.Mark();
  int64_t count = 0;
  lexer.List('[', ']', [&] {
    ParseRows(shape, dimension + 1, lexer, bytes);
    ++count;
  });
  if (count == shape.dim(dimension)) return;
  lexer.FailAt(start,
               absl::StrCat("the list has ", count, " items, and its type ", shape.dim(dimension)));
}

}  // namespace

uint64_t ParseBits(std::string_view word, ElementType type, Lexer& lexer, size_t mark) {
  const std::optional<uint64_t> bits = IsComplex(type) ? std::nullopt : BitsOf(word, type);
  if (!bits) lexer.FailAt(mark, absl::StrCat("expected a value of type ", SpellingOf(type)));
  return bits.value_or(0);
}

void ParseElement(ElementType type, Lexer& lexer, std::string& bytes) {
  if (IsComplex(type)) {
    for (const char before : {'(', ','}) {
      lexer.Expect(before);
      ParseElement(RealTypeOf(type), lexer, bytes);
    }
    return lexer.Expect(')');
  }
  const size_t mark = lexer.Mark();
  const std::string_view word = lexer.AtIdentifier() ? lexer.Identifier() : lexer.Number();
  const uint64_t bits = ParseBits(word, type, lexer, mark);
  bytes.append(reinterpret_cast<const char*>(&bits), ByteWidth(type));
}

std::string_view ParseDenseElements(const Shape& shape, Lexer& lexer, Document& document) {
  if (lexer.Peek() == '"') return ParseHexString(lexer, document);
  if (lexer.Peek() == '>') return {};
  std::string bytes;
  if (lexer.Peek() == '[') {
    ParseRows(shape, 0, lexer, bytes);
  } else {
    ParseElement(shape.type(), lexer, bytes);
    // A lone byte may be read as eight preds.
    if (shape.type() == ElementType::kPred && bytes[0] != 0) bytes[0] = '\xFF';
  }
  return document.Keep(std::move(bytes));
}

std::string_view ParseHexString(Lexer& lexer, Document& document) {
  const size_t mark = lexer.Mark();
  std::string_view digits = lexer.Quoted(document);
  std::string bytes;
  if (!absl::ConsumePrefix(&digits, "0x") || !absl::HexStringToBytes(digits, &bytes)) {
    lexer.FailAt(mark, "expected bytes in hexadecimal");
  }
  return document.Keep(std::move(bytes));
}

}  // namespace hlod::mlir
