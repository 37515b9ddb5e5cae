#include "compiler/stablehlo/mlir/print_dictionary.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "compiler/base/status_macros.h"
#include "compiler/stablehlo/mlir/elements.h"

namespace hlod::mlir {
namespace {

using Kind = Attribute::Kind;

constexpr int kMaxDepth = 32;

class Printer {
 public:
  explicit Printer(int64_t max_bytes) : max_bytes_(max_bytes) {}

  absl::Status PrintEntries(const Attribute& dictionary, int depth) {
    text += '{';
    for (const NamedAttribute& entry : dictionary.entries) {
      if (&entry != dictionary.entries.data()) text += ", ";
      const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
      if (!entry.name.empty() && std::ranges::all_of(entry.name, is_plain)) {
        text += entry.name;
      } else {
        PrintString(entry.name);
      }
      text += " = ";
      HLOD_RETURN_IF_ERROR(PrintValue(entry, depth));
    }
    text += '}';
    return absl::OkStatus();
  }

  std::string text;

 private:
  absl::Status PrintValue(const NamedAttribute& entry, int depth) {
    const Attribute& value = *entry.value;
    if (depth >= kMaxDepth || std::ssize(text) + std::ssize(value.text) > max_bytes_) {
      return absl::ResourceExhaustedError("its attributes are too large, or nest too deep");
    }
    switch (value.kind) {
      case Kind::kDictionary:
        return PrintEntries(value, depth + 1);
      case Kind::kString:
        PrintString(value.text);
        return absl::OkStatus();
      case Kind::kNumber:
        PrintNumber(value.element, value.bits);
        if (value.element != ElementType::kPred)
          absl::StrAppend(&text, " : ", SpellingOf(value.element));
        return absl::OkStatus();
      case Kind::kArray:
      case Kind::kElements:
        return PrintNumbers(value);
      default:
        return absl::UnimplementedError(absl::StrCat("the attribute ", entry.name,
                                                     " is no number, string, array or dictionary"));
    }
  }

  void PrintString(std::string_view string) {
    text += '"';
    for (const char c : string) {
      const bool is_plain = absl::ascii_isprint(c) && c != '"' && c != '\\';
      text += is_plain ? std::string(1, c) : absl::StrFormat("\\%02X", static_cast<uint8_t>(c));
    }
    text += '"';
  }

  void PrintNumber(ElementType type, uint64_t bits) {
    if (type == ElementType::kPred) {
      text += bits != 0 ? "true" : "false";
    } else if (IsInteger(type)) {
      text += IsSigned(type) ? absl::StrCat(ElementToInt(type, {bits})) : absl::StrCat(bits);
    } else if (const double real = ElementToDouble(type, {bits}); std::isfinite(real)) {
      absl::StrAppendFormat(&text, "%.16e", real);
    } else {
      absl::StrAppendFormat(&text, "0x%X", bits);
    }
  }

  absl::Status PrintNumbers(const Attribute& value) {
    HLOD_ASSIGN_OR_RETURN(const Literal numbers, LiteralOf(value));
    const ElementType type = numbers.shape().type();
    if (IsComplex(type)) return absl::UnimplementedError("an attribute has complex numbers");
    const Shape& shape = value.kind == Kind::kArray ? numbers.shape() : value.type->shape;
    text += "dense<[";
    for (int64_t i = 0; i < numbers.shape().element_count(); ++i) {
      if (i > 0) text += ", ";
      PrintNumber(type, numbers.GetBits(i));
    }
    absl::StrAppend(&text, "]> : tensor<", shape.element_count(), "x", SpellingOf(type), ">");
    return absl::OkStatus();
  }

  int64_t max_bytes_;
};

}  // namespace

absl::StatusOr<std::string> PrintDictionary(const Attribute& dictionary, int64_t max_bytes) {
  Printer printer(max_bytes);
  HLOD_RETURN_IF_ERROR(printer.PrintEntries(dictionary, 0));
  return std::move(printer.text);
}

}  // namespace hlod::mlir
