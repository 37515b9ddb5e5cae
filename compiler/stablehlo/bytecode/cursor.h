#ifndef HLOD_COMPILER_STABLEHLO_BYTECODE_CURSOR_H_
#define HLOD_COMPILER_STABLEHLO_BYTECODE_CURSOR_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "compiler/hlo/shape.h"

namespace hlod::mlir {

// Reads the primitives of MLIR's bytecode from a part of a file. All cursors of a file share its
// first error, after which every read gives zero or nothing.
class Cursor {
 public:
  struct File {
    std::string_view bytes;
    absl::Status status;
  };

  struct Flagged {
    uint64_t number;
    bool flag;
  };

  struct Section {
    int id;
    std::string_view bytes;
  };

  Cursor(File& file, std::string_view part) : file_(&file), rest_(part) {}

  bool ok() const { return file_->status.ok(); }
  bool AtEnd() const { return rest_.empty() || !ok(); }
  size_t offset() const { return rest_.data() == nullptr ? 0 : rest_.data() - file_->bytes.data(); }
  std::string_view rest() const { return rest_; }

  // The error gives the offset.
  void Fail(std::string_view message) { Fail(absl::InvalidArgumentError(message)); }
  void Fail(const absl::Status& status);  // Does nothing if it is OK.

  std::string_view Bytes(uint64_t count);
  uint8_t Byte();
  uint64_t Number();
  int64_t Signed();
  Flagged NumberWithFlag();
  std::string_view Blob() { return Bytes(Number()); }
  Section NextSection();

  // The length of a list that follows, each of whose items takes a byte at least.
  uint64_t Count() { return Fitting(Number()); }
  uint64_t Fitting(uint64_t count);
  Dims SignedList();

  // Whether `index` is one of a table of `size` things. Fails if not.
  bool InTable(uint64_t index, size_t size, std::string_view thing);

 private:
  File* file_;
  std::string_view rest_;
};

}  // namespace hlod::mlir

#endif  // HLOD_COMPILER_STABLEHLO_BYTECODE_CURSOR_H_
