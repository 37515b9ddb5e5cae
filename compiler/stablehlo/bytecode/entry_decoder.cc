#include "compiler/stablehlo/bytecode/entry_decoder.h"

#include "absl/strings/str_cat.h"

namespace hlod::mlir {

EntryDecoder::EntryDecoder(Cursor::File& file, const Tables& tables, Document& document)
    : file_(file),
      tables_(tables),
      document_(document),
      no_type_(document.NamedType("unknown")),
      no_attribute_(document.Add(Attribute::Kind::kOpaque)),
      no_location_(document.Add(Location{})),
      types_(tables.types.size()),
      attributes_(tables.attributes.size()),
      locations_(tables.attributes.size()) {}

// An entry that holds itself ends at the limit too.
template <typename T, typename Decode>
const T* EntryDecoder::Memoized(uint64_t index, const std::vector<Tables::Entry>& entries,
                                std::vector<const T*>& known, const T* nothing, Cursor& cursor,
                                Decode decode) {
  if (!cursor.InTable(index, entries.size(), "type or attribute")) return nothing;
  if (known[index] != nullptr) return known[index];
  if (depth_ >= kMaxNesting) {
    cursor.Fail(absl::ResourceExhaustedError(absl::StrCat("it nests over ", kMaxNesting, " deep")));
    return nothing;
  }
  Cursor contents(file_, entries[index].bytes);
  ++depth_;
  known[index] = decode(entries[index], contents);
  --depth_;
  return known[index];
}

const Type* EntryDecoder::TypeAt(uint64_t index, Cursor& cursor) {
  return Memoized(
      index, tables_.types, types_, no_type_, cursor,
      [&](const Tables::Entry& entry, Cursor& contents) { return DecodeType(entry, contents); });
}

const Attribute* EntryDecoder::AttributeAt(uint64_t index, Cursor& cursor) {
  return Memoized(index, tables_.attributes, attributes_, no_attribute_, cursor,
                  [&](const Tables::Entry& entry, Cursor& contents) {
                    return DecodeAttribute(entry, contents);
                  });
}

const Location* EntryDecoder::NextLocation(Cursor& cursor) {
  return Memoized(cursor.Number(), tables_.attributes, locations_, no_location_, cursor,
                  [&](const Tables::Entry& entry, Cursor& contents) {
                    const bool is_known = entry.is_binary && entry.dialect == "builtin";
                    return is_known ? document_.Add(DecodeLocation(contents)) : no_location_;
                  });
}

// Only as much of a call stack is decoded as it takes to find a line.
Location EntryDecoder::DecodeLocation(Cursor& cursor) {
  enum Code : uint8_t { kCallSite = 10, kLine, kFused, kFusedWithMetadata, kName, kRange = 22 };
  Location location;
  switch (const uint64_t code = cursor.Number()) {
    case kCallSite:
      location = *NextLocation(cursor);
      return location.file.empty() ? WithCaller(location, *NextLocation(cursor)) : location;
    case kFused:
    case kFusedWithMetadata:
      for (uint64_t count = cursor.Count(); count > 0 && location.file.empty(); --count) {
        location = WithCaller(location, *NextLocation(cursor));
      }
      return location;
    case kName: {
      const std::string_view name = NextAttribute(cursor)->text;
      return WithName(*NextLocation(cursor), name);
    }
    case kLine:
    case kRange:
      location.file = NextAttribute(cursor)->text;
      if (code == kLine || cursor.Number() > 0)
        location.line = static_cast<int>(cursor.Number() & INT32_MAX);
      return location;
    default:
      return location;
  }
}

}  // namespace hlod::mlir
