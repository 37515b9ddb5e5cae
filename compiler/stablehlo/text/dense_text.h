#ifndef HLOD_COMPILER_STABLEHLO_TEXT_DENSE_TEXT_H_
#define HLOD_COMPILER_STABLEHLO_TEXT_DENSE_TEXT_H_

#include <cstdint>
#include <string_view>

#include "compiler/stablehlo/mlir/document.h"
#include "compiler/stablehlo/text/lexer.h"

namespace hlod::mlir {

// The bits of a number or a bool, as a type that is not complex. `mark` is where `word` stood.
uint64_t ParseBits(std::string_view word, ElementType type, Lexer& lexer, size_t mark);

// Reads one element, and appends its bytes.
void ParseElement(ElementType type, Lexer& lexer, std::string& bytes);

// Reads what stands in `dense<...>`, and returns its bytes as Attribute::Kind::kElements has them.
std::string_view ParseDenseElements(const Shape& shape, Lexer& lexer, Document& document);

// Reads a string such as "0x0100", and returns the bytes that it spells.
std::string_view ParseHexString(Lexer& lexer, Document& document);

}  // namespace hlod::mlir

#endif  // HLOD_COMPILER_STABLEHLO_TEXT_DENSE_TEXT_H_
