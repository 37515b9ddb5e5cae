#ifndef HLOD_COMPILER_STABLEHLO_TEXT_LEXER_H_
#define HLOD_COMPILER_STABLEHLO_TEXT_LEXER_H_

#include <string>
#include <string_view>

#include "compiler/hlo/text/scanner.h"
#include "compiler/stablehlo/mlir/document.h"

namespace hlod::mlir {

// The tokens in which MLIR's text differs from HLO's. Errors stick, as in Scanner.
class Lexer : public Scanner {
 public:
  using Scanner::Scanner;

  // Counts one level of a recursive rule while it lives, and fails beyond kMaxNesting.
  class Level {
   public:
    explicit Level(Lexer& lexer);
    ~Level() { --lexer_.depth_; }
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;

   private:
    Lexer& lexer_;
  };

  bool AtIdentifier();
  bool AtNumber();
  std::string_view Identifier();
  void ExpectKeyword(std::string_view keyword);

  // If `name =` is next, takes both and returns the name.
  std::string_view AcceptKey();

  // What follows one of `%^#!@`, which may start with a digit.
  std::string_view NameAfter(char sigil);

  std::string_view Number();
  std::string_view Quoted(Document& document);  // With its escapes resolved.

  // Passes over a group in any kind of brackets, and returns what is between them.
  std::string_view SkipGroup();

 private:
  std::string_view RawQuoted();

  int depth_ = 0;
};

}  // namespace hlod::mlir

#endif  // HLOD_COMPILER_STABLEHLO_TEXT_LEXER_H_
