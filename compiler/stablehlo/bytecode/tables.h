#ifndef HLOD_COMPILER_STABLEHLO_BYTECODE_TABLES_H_
#define HLOD_COMPILER_STABLEHLO_BYTECODE_TABLES_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "compiler/stablehlo/bytecode/cursor.h"
#include "compiler/stablehlo/mlir/document.h"

namespace hlod::mlir {

// The versions of MLIR's bytecode that brought what we must know of.
enum BytecodeVersion : uint8_t {
  kDialectVersions = 1,
  kRegionsInSections = 2,
  kUseListOrders = 3,
  kOptionalArgumentLocations = 4,
  kProperties = 5,
  kNewestBytecode = 6,
};

// The sections of a file, cut into their entries. Operations refer to these by number.
struct Tables {
  struct OperationName {
    std::string_view dialect;
    std::string_view name;
    bool was_registered;
  };

  // An attribute or a type.
  struct Entry {
    std::string_view dialect;
    std::string_view bytes;
    bool is_binary;  // Or else it is MLIR's text, and a zero.
  };

  // Fails through `file`.
  explicit Tables(Cursor::File& file);

  std::string_view String(Cursor& cursor) const { return StringAt(cursor.Number(), cursor); }
  std::string_view StringAt(uint64_t index, Cursor& cursor) const;

  uint64_t version = 0;
  std::string_view producer;
  std::vector<std::string_view> strings;
  std::vector<std::string_view> dialects;
  std::vector<OperationName> operation_names;
  std::vector<Entry> attributes;
  std::vector<Entry> types;
  std::vector<std::string_view> properties;
  std::vector<std::string_view> resources;
  std::string_view operations;
};

}  // namespace hlod::mlir

#endif  // HLOD_COMPILER_STABLEHLO_BYTECODE_TABLES_H_
