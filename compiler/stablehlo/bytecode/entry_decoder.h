#ifndef HLOD_COMPILER_STABLEHLO_BYTECODE_ENTRY_DECODER_H_
#define HLOD_COMPILER_STABLEHLO_BYTECODE_ENTRY_DECODER_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "compiler/stablehlo/bytecode/cursor.h"
#include "compiler/stablehlo/bytecode/tables.h"
#include "compiler/stablehlo/mlir/document.h"

namespace hlod::mlir {

// Decodes each type, attribute and location when it is first named. After an error it gives ones
// that mean nothing, never null.
class EntryDecoder {
 public:
  EntryDecoder(Cursor::File& file, const Tables& tables, Document& document);

  // These read an entry's number.
  const Type* NextType(Cursor& cursor) { return TypeAt(cursor.Number(), cursor); }
  const Attribute* NextAttribute(Cursor& cursor) { return AttributeAt(cursor.Number(), cursor); }
  const Location* NextLocation(Cursor& cursor);

  const Type* TypeAt(uint64_t index, Cursor& cursor);
  const Attribute* AttributeAt(uint64_t index, Cursor& cursor);

 private:
  template <typename T, typename Decode>
  const T* Memoized(uint64_t index, const std::vector<Tables::Entry>& entries,
                    std::vector<const T*>& known, const T* nothing, Cursor& cursor, Decode decode);

  // In decode_types.cc.
  const Type* DecodeType(const Tables::Entry& entry, Cursor& cursor);
  const Type* BuiltinType(Cursor& cursor);
  const Type* VhloType(Cursor& cursor);
  const Type* Tensor(bool has_encoding, Cursor& cursor);
  const Type* Tuple(Cursor& cursor);

  // In decode_attributes.cc.
  const Attribute* DecodeAttribute(const Tables::Entry& entry, Cursor& cursor);
  const Attribute* ByLayout(std::string_view layout, Cursor& cursor);
  const Attribute* Field(char code, Cursor& cursor);
  const Attribute* Number(Cursor& cursor);
  Location DecodeLocation(Cursor& cursor);

  Cursor::File& file_;
  const Tables& tables_;
  Document& document_;
  const Type* no_type_;
  const Attribute* no_attribute_;
  const Location* no_location_;
  std::vector<const Type*> types_;
  std::vector<const Attribute*> attributes_;
  std::vector<const Location*> locations_;
  int depth_ = 0;
};

}  // namespace hlod::mlir

#endif  // HLOD_COMPILER_STABLEHLO_BYTECODE_ENTRY_DECODER_H_
