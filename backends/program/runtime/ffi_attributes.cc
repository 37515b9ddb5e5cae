#include "backends/program/runtime/ffi_attributes.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/base/status_macros.h"

namespace hlod {
namespace {

using enum ElementType;
using Kind = FfiAttribute::Kind;
using Words = std::vector<std::string_view>;

constexpr int kMaxDepth = 32;
constexpr int64_t kMaxNumbers = 1 << 26;

constexpr std::pair<std::string_view, ElementType> kTypes[] = {
    {"i1", kPred}, {"i8", kS8},    {"i16", kS16},  {"i32", kS32},  {"i64", kS64},
    {"ui8", kU8},  {"ui16", kU16}, {"ui32", kU32}, {"ui64", kU64}, {"bf16", kBF16},
    {"f16", kF16}, {"f32", kF32},  {"f64", kF64}};

// A float that no decimal spells, such as a NaN, is written as its bits.
bool SetNumber(std::string_view word, Literal& numbers, int64_t position) {
  uint64_t bits = 0;
  int64_t integer = 0;
  double real = 0;
  const bool is_float = IsFloat(numbers.shape().type());
  if (word == "true" || word == "false") {
    numbers.SetInt(position, word == "true" ? 1 : 0);
  } else if (word.starts_with("0x") ? absl::SimpleHexAtoi(word, &bits)
                                    : !is_float && absl::SimpleAtoi(word, &bits)) {
    numbers.SetBits(position, bits);
  } else if (!is_float && absl::SimpleAtoi(word, &integer)) {
    numbers.SetInt(position, integer);
  } else if (is_float && absl::SimpleAtod(word, &real)) {
    numbers.SetDouble(position, real);
  } else {
    return false;
  }
  return true;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  absl::StatusOr<FfiAttribute> Run() && {
    FfiAttribute all;
    if (!rest_.empty()) HLOD_RETURN_IF_ERROR(ParseDictionary(all, 0));
    if (!absl::StripAsciiWhitespace(rest_).empty()) return Expected("their end");
    return all;
  }

 private:
  absl::Status Expected(std::string_view what) const {
    return absl::InvalidArgumentError(absl::StrCat("has attributes in which ", what,
                                                   " should stand at \"",
                                                   absl::CEscape(rest_.substr(0, 40)), "\""));
  }

  bool At(std::string_view symbols) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return rest_.starts_with(symbols);
  }
  bool Accept(std::string_view symbols) {
    return At(symbols) && absl::ConsumePrefix(&rest_, symbols);
  }
  absl::Status Expect(std::string_view symbols) {
    return Accept(symbols) ? absl::OkStatus() : Expected(symbols);
  }

  // All up to the first of `ends`.
  std::string_view Until(std::string_view ends) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(ends));
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string_view Word() { return Until(" \t\r\n,:=<>{}"); }

  static Words WordsOf(std::string_view list) {
    return absl::StrSplit(list, absl::ByAnyChar("[], \t\r\n"), absl::SkipEmpty());
  }

  absl::StatusOr<ElementType> TypeNamed(std::string_view name) const {
    const auto* found = std::ranges::find(kTypes, name, [](const auto& x) { return x.first; });
    if (found == std::end(kTypes)) return Expected("a bool, an integer or a float");
    return found->second;
  }

  // A byte may be escaped as two hexadecimal digits.
  absl::StatusOr<std::string> ParseString() {
    HLOD_RETURN_IF_ERROR(Expect("\""));
    std::string text;
    while (!absl::ConsumePrefix(&rest_, "\"")) {
      const bool is_escaped = absl::ConsumePrefix(&rest_, "\\");
      if (rest_.empty()) return Expected("a quotation mark");
      std::string byte;
      if (is_escaped && absl::HexStringToBytes(rest_.substr(0, 2), &byte)) {
        text += byte;
        rest_.remove_prefix(2);
        continue;
      }
      const char c = rest_[0];
      text += is_escaped && c == 'n' ? '\n' : is_escaped && c == 't' ? '\t' : c;
      rest_.remove_prefix(1);
    }
    return text;
  }

  // One word stands for all of them.
  absl::Status SetNumbers(const Shape& shape, const Words& words, FfiAttribute& attribute) {
    const int64_t count = shape.element_count();
    numbers_ += count;
    if (numbers_ > kMaxNumbers) return Expected("fewer numbers");
    if (words.size() != 1 && std::ssize(words) != count)
      return Expected("as many numbers as the type has");
    attribute.kind = shape.rank() == 0 ? Kind::kScalar : Kind::kArray;
    attribute.numbers = Literal(shape);
    for (int64_t i = 0; i < count; ++i) {
      if (!SetNumber(words[words.size() == 1 ? 0 : i], attribute.numbers, i))
        return Expected("a number");
    }
    return absl::OkStatus();
  }

  // dense<[1, 2]> : tensor<2xi32>. A long one is a string of its bytes: dense<"0x01000000">.
  absl::Status ParseDense(FfiAttribute& attribute) {
    std::string_view list = Until(">");
    for (const char* symbol : {">", ":", "tensor<"}) HLOD_RETURN_IF_ERROR(Expect(symbol));
    const Words parts = absl::StrSplit(Until(">"), 'x');
    HLOD_ASSIGN_OR_RETURN(const ElementType type, TypeNamed(parts.back()));
    int64_t count = 1;
    for (const std::string_view part : absl::MakeSpan(parts).first(parts.size() - 1)) {
      uint32_t size = 0;
      if (!absl::SimpleAtoi(part, &size) || (count *= size) > kMaxNumbers)
        return Expected("a smaller size");
    }
    HLOD_RETURN_IF_ERROR(Expect(">"));
    const Shape shape(type, {count});
    if (!absl::ConsumePrefix(&list, "\"0x")) return SetNumbers(shape, WordsOf(list), attribute);
    std::string bytes;
    if (!absl::HexStringToBytes(absl::StripSuffix(list, "\""), &bytes) ||
        std::ssize(bytes) != shape.byte_size()) {
      return Expected("as many bytes as the type has");
    }
    attribute.kind = Kind::kArray;
    attribute.numbers = Literal(shape, std::move(bytes));
    return absl::OkStatus();
  }

  // array<i32: 1, 2>
  absl::Status ParseArray(FfiAttribute& attribute) {
    HLOD_ASSIGN_OR_RETURN(const ElementType type, TypeNamed(Word()));
    const Words words = WordsOf(Accept(":") ? Until(">") : "");
    HLOD_RETURN_IF_ERROR(Expect(">"));
    return SetNumbers(Shape(type, {std::ssize(words)}), words, attribute);
  }

  absl::Status ParseValue(FfiAttribute& attribute, int depth) {
    if (At("{")) return ParseDictionary(attribute, depth + 1);
    if (Accept("dense<")) return ParseDense(attribute);
    if (Accept("array<")) return ParseArray(attribute);
    if (At("\"")) {
      attribute.kind = Kind::kString;
      HLOD_ASSIGN_OR_RETURN(attribute.text, ParseString());
      return absl::OkStatus();
    }
    const std::string_view word = Word();
    ElementType type = word == "true" || word == "false" ? kPred
                       : absl::StrContains(word, '.')    ? kF64
                                                         : kS64;
    if (Accept(":")) {
      HLOD_ASSIGN_OR_RETURN(type, TypeNamed(Word()));
    }
    return SetNumbers(Shape::Scalar(type), {word}, attribute);
  }

  absl::Status ParseDictionary(FfiAttribute& dictionary, int depth) {
    if (depth >= kMaxDepth) return Expected("less nesting");
    HLOD_RETURN_IF_ERROR(Expect("{"));
    while (!Accept("}")) {
      if (!dictionary.entries.empty()) HLOD_RETURN_IF_ERROR(Expect(","));
      FfiAttribute& entry = dictionary.entries.emplace_back();
      HLOD_ASSIGN_OR_RETURN(entry.name, At("\"") ? ParseString() : std::string(Word()));
      HLOD_RETURN_IF_ERROR(Expect("="));
      HLOD_RETURN_IF_ERROR(ParseValue(entry, depth));
    }
    std::ranges::sort(dictionary.entries, {}, &FfiAttribute::name);
    return absl::OkStatus();
  }

  std::string_view rest_;
  int64_t numbers_ = 0;
};

}  // namespace

std::optional<int64_t> FfiAttribute::IntegerNamed(std::string_view key) const {
  const auto entry = std::ranges::find(entries, key, &FfiAttribute::name);
  if (entry == entries.end() || entry->kind != Kind::kScalar ||
      IsFloat(entry->numbers.shape().type()))
    return std::nullopt;
  return entry->numbers.GetInt(0);
}

absl::StatusOr<FfiAttribute> ParseFfiAttributes(std::string_view text) {
  return Parser(text).Run();
}

}  // namespace hlod
