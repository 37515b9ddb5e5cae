#include "compiler/stablehlo/bytecode/tables.h"

#include <array>
#include <ranges>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "compiler/stablehlo/mlir/document.h"

namespace hlod::mlir {
namespace {

enum SectionId : uint8_t {
  kStringSection,
  kDialectSection,
  kEntrySection,
  kEntrySizeSection,
  kOperationSection,
  kResourceSection,
  kResourceSizeSection,
  kDialectVersionSection,
  kPropertySection,
  kSectionCount
};

std::string_view NextDialect(Cursor& cursor, const Tables& tables) {
  const uint64_t index = cursor.Number();
  return cursor.InTable(index, tables.dialects.size(), "dialect") ? tables.dialects[index] : "";
}

// The sizes come first, from the last string's back. Each string ends in a zero.
void ReadStrings(Cursor cursor, Tables& tables) {
  std::vector<uint64_t> sizes(cursor.Count());
  for (uint64_t& size : std::views::reverse(sizes)) size = cursor.Number();
  tables.strings.reserve(sizes.size());
  for (const uint64_t size : sizes)
    tables.strings.push_back(cursor.Bytes(size).substr(0, size - 1));
}

void ReadDialects(Cursor cursor, Tables& tables) {
  const auto next = [&](BytecodeVersion has_flag) {
    return tables.version >= has_flag ? cursor.NumberWithFlag()
                                      : Cursor::Flagged{cursor.Number(), false};
  };
  tables.dialects.resize(cursor.Count());
  for (std::string_view& dialect : tables.dialects) {
    const auto [name, has_version] = next(kDialectVersions);
    dialect = tables.StringAt(name, cursor);
    if (has_version) cursor.NextSection();
  }
  if (tables.version >= kOptionalArgumentLocations) tables.operation_names.reserve(cursor.Count());
  while (!cursor.AtEnd()) {
    const std::string_view dialect = NextDialect(cursor, tables);
    for (uint64_t count = cursor.Count(); count > 0; --count) {
      const auto [name, was_registered] = next(kProperties);
      tables.operation_names.push_back({dialect, tables.StringAt(name, cursor), was_registered});
    }
  }
}

void ReadEntries(Cursor sizes, Cursor contents, Tables& tables) {
  const uint64_t attribute_count = sizes.Count();
  sizes.Count();  // Of types.
  tables.attributes.reserve(attribute_count);
  while (!sizes.AtEnd()) {
    const std::string_view dialect = NextDialect(sizes, tables);
    for (uint64_t count = sizes.Count(); count > 0; --count) {
      const auto [size, is_binary] = sizes.NumberWithFlag();
      (tables.attributes.size() < attribute_count ? tables.attributes : tables.types)
          .push_back({dialect, contents.Bytes(size), is_binary});
    }
  }
}

// A blob is an alignment, a size, padding, and that many bytes.
std::string_view BlobIn(Cursor resource) {
  if (resource.AtEnd()) return {};
  resource.Number();
  const uint64_t size = resource.Count();
  return resource.rest().substr(resource.rest().size() - size);
}

// Groups of other tools come before those of dialects, which alone are numbered.
void ReadResources(Cursor sizes, Cursor contents, Cursor::File& file, Tables& tables) {
  constexpr uint8_t kBlob = 0;
  if (sizes.AtEnd()) return;
  const uint64_t external_groups = sizes.Count();
  for (uint64_t group = 0; !sizes.AtEnd(); ++group) {
    sizes.Number();  // Its owner.
    for (uint64_t count = sizes.Count(); count > 0; --count) {
      sizes.Number();  // Its name.
      const std::string_view bytes = contents.Bytes(sizes.Number());
      const bool is_blob = sizes.Byte() == kBlob;
      if (group >= external_groups)
        tables.resources.push_back(is_blob ? BlobIn({file, bytes}) : "");
    }
  }
}

}  // namespace

Tables::Tables(Cursor::File& file) {
  constexpr size_t kMaxProducerShown = 40;
  Cursor cursor(file, file.bytes);
  cursor.Bytes(kMagic.size());
  version = cursor.Number();
  producer = cursor.Bytes(cursor.rest().find('\0')).substr(0, kMaxProducerShown);
  cursor.Byte();
  if (version > kNewestBytecode) {
    cursor.Fail(
        absl::UnimplementedError(absl::StrCat("version ", version, " of MLIR's bytecode, from ",
                                              absl::CHexEscape(producer), ", is not supported")));
  }
  std::array<std::string_view, kSectionCount> sections;
  while (!cursor.AtEnd()) {
    const auto [id, bytes] = cursor.NextSection();
    if (cursor.InTable(id, sections.size(), "kind of section")) sections[id] = bytes;
  }
  for (const SectionId id :
       {kStringSection, kDialectSection, kEntrySizeSection, kOperationSection}) {
    if (sections[id].empty()) cursor.Fail("the bytecode is cut short or damaged");
  }
  const auto open = [&](SectionId id) { return Cursor(file, sections[id]); };
  ReadStrings(open(kStringSection), *this);
  ReadDialects(open(kDialectSection), *this);
  ReadEntries(open(kEntrySizeSection), open(kEntrySection), *this);
  ReadResources(open(kResourceSizeSection), open(kResourceSection), file, *this);
  if (Cursor all = open(kPropertySection); !all.AtEnd()) {
    properties.resize(all.Count());
    for (std::string_view& each : properties) each = all.Blob();
  }
  operations = sections[kOperationSection];
}

std::string_view Tables::StringAt(uint64_t index, Cursor& cursor) const {
  return cursor.InTable(index, strings.size(), "string") ? strings[index] : "";
}

}  // namespace hlod::mlir
