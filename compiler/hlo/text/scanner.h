#ifndef HLOD_COMPILER_HLO_TEXT_SCANNER_H_
#define HLOD_COMPILER_HLO_TEXT_SCANNER_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "compiler/base/cancellation.h"

namespace hlod {

// Reads the tokens of HLO text on demand, skipping spaces and comments.
//
// The first error sticks: the scanner then stands at the end of the text, and every read gives an
// empty or zero value. A caller thus checks ok() only before it trusts what it has read.
class Scanner {
 public:
  explicit Scanner(std::string_view text, const CancelFlag* cancel = nullptr);

  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }

  // The offset of the next token, which Rewind and the errors take.
  size_t Mark();
  void Rewind(size_t mark);
  size_t remaining() const { return text_.size() - position_; }

  // For tokens of other kinds: the text from the next token on, and a way to take some of it.
  std::string_view Rest() { return text_.substr(Mark()); }
  std::string_view Take(size_t length);

  // Errors give the line, the column and the text there.
  void Fail(std::string_view message) { FailAt(Mark(), message); }
  void FailAt(size_t mark, std::string_view message);
  void FailAt(size_t mark, const absl::Status& status);  // Does nothing if it is OK.

  void Poll() {
    if (cancel_ != nullptr && *cancel_) FailAt(0, CheckCancelled(cancel_));
  }

  bool AtEnd() { return Mark() == text_.size(); }
  char Peek() { return AtEnd() ? '\0' : text_[position_]; }
  bool Accept(char symbol);
  bool Accept(std::string_view symbols);
  bool AcceptKeyword(std::string_view keyword);
  void Expect(char symbol);
  void Expect(std::string_view symbols);

  std::string_view Name();  // Without its optional `%`.
  int64_t Int();
  std::string String();

  // A run of letters, digits and `_.+-?>`: a number, a padding or dimension labels.
  std::string_view Word();

  // Passes over an attribute's value, whatever its form, and returns its text.
  std::string_view SkipValue();

  // Passes over the rest of a bracketed group whose opening was already read.
  void SkipToClose();

  // Reads `open`, then items with commas between them, then `close`.
  template <typename ReadItem>
  void List(char open, char close, ReadItem read_item) {
    Expect(open);
    while (ok() && !Accept(close)) {
      read_item();
      Poll();
      if (!Accept(',')) return Expect(close);
    }
  }

 private:
  std::string_view QuotedText();

  std::string_view text_;
  const CancelFlag* cancel_;
  size_t position_ = 0;
  absl::Status status_;
};

}  // namespace hlod

#endif  // HLOD_COMPILER_HLO_TEXT_SCANNER_H_
