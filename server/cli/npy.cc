#include "server/cli/npy.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/base/status_macros.h"
#include "compiler/hlo/shape_bounds.h"

namespace hlod::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

using enum ElementType;
constexpr std::pair<std::string_view, ElementType> kCodes[] = {
    {"b1", kPred}, {"i1", kS8},  {"i2", kS16}, {"i4", kS32},   {"i8", kS64},
    {"u1", kU8},   {"u2", kU16}, {"u4", kU32}, {"u8", kU64},   {"f2", kF16},
    {"f4", kF32},  {"f8", kF64}, {"c8", kC64}, {"c16", kC128},
};

std::string CodeOf(ElementType type) {
  for (const auto& [code, each] : kCodes) {
    if (each == type) return std::string(code);
  }
  return absl::StrCat("V", ByteWidth(type));
}

absl::StatusOr<ElementType> TypeOf(std::string_view code, ElementType wanted) {
  // NumPy saves float8_e5m2 as "f1".
  if (code == CodeOf(wanted) || (code == "f1" && wanted == kF8E5M2)) return wanted;
  for (const auto& [each, type] : kCodes) {
    if (each == code) return type;
  }
  return absl::InvalidArgumentError(absl::StrCat("its elements are of NumPy's type \"",
                                                 absl::CEscape(code), "\", and the module takes ",
                                                 NameOf(wanted)));
}

// The text after `key` in the header, which is a Python dictionary.
std::string_view ValueOf(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) return {};
  return absl::StripLeadingAsciiWhitespace(header.substr(colon + 1));
}

absl::StatusOr<Dims> ParseSizes(std::string_view text) {
  if (!absl::ConsumePrefix(&text, "(")) return absl::InvalidArgumentError("it has no shape");
  Dims sizes;
  for (std::string_view size :
       absl::StrSplit(text.substr(0, text.find(')')), ',', absl::SkipWhitespace())) {
    // Python 2 wrote 3L.
    if (!absl::SimpleAtoi(absl::StripSuffix(size, "L"), &sizes.emplace_back())) {
      return absl::InvalidArgumentError("its shape is not a list of numbers");
    }
  }
  return sizes;
}

std::string ToRowMajor(const Shape& shape, std::string_view column_major) {
  const int64_t width = ByteWidth(shape.type());
  const Dims strides = RowMajorStrides(shape.dims());
  std::string bytes(column_major.size(), '\0');
  for (int64_t from = 0, count = shape.element_count(); from < count; ++from) {
    int64_t to = 0;
    for (int64_t dim = 0, rest = from; dim < shape.rank(); rest /= shape.dim(dim++)) {
      to += rest % shape.dim(dim) * strides[dim];
    }
    std::memcpy(&bytes[to * width], &column_major[from * width], width);
  }
  return bytes;
}

// Removes and returns the header.
absl::StatusOr<std::string_view> TakeHeader(std::string_view& bytes) {
  if (bytes.starts_with("PK")) {
    return absl::InvalidArgumentError("this is a .npz archive; unzip it, and name its .npy files");
  }
  if (!absl::ConsumePrefix(&bytes, kMagic)) return absl::InvalidArgumentError("not a .npy file");
  const size_t width = bytes.starts_with('\x01') ? 2 : 4;
  uint32_t length = 0;
  if (bytes.size() >= 2 + width) std::memcpy(&length, &bytes[2], width);
  if (bytes.size() < 2 + width + length) return absl::InvalidArgumentError("its header is cut off");
  const std::string_view header = bytes.substr(2 + width, length);
  bytes.remove_prefix(2 + width + length);
  return header;
}

}  // namespace

absl::StatusOr<Literal> ParseNpy(std::string_view bytes, ElementType wanted) {
  HLOD_ASSIGN_OR_RETURN(const std::string_view header, TakeHeader(bytes));
  const std::string_view descr = ValueOf(header, "descr");
  if (descr.size() < 2 || descr.front() == '[') {
    return absl::InvalidArgumentError("it is not an array of plain numbers");
  }
  const std::string_view code = descr.substr(2, descr.find(descr.front(), 2) - 2);
  HLOD_ASSIGN_OR_RETURN(const ElementType type, TypeOf(code, wanted));
  HLOD_ASSIGN_OR_RETURN(const Dims sizes, ParseSizes(ValueOf(header, "shape")));
  HLOD_RETURN_IF_ERROR(CheckArrayBounds(type, sizes));
  const Shape shape(type, sizes);
  if (std::ssize(bytes) != shape.byte_size()) {
    return absl::InvalidArgumentError(absl::StrCat(shape.ToString(), " takes ", shape.byte_size(),
                                                   " bytes, and the file has ", bytes.size()));
  }
  std::string data = ValueOf(header, "fortran_order").starts_with("True") ? ToRowMajor(shape, bytes)
                                                                          : std::string(bytes);
  if (descr[1] == '>') {
    const int width = ByteWidth(RealTypeOf(type));
    for (auto at = data.begin(); at != data.end(); at += width) std::reverse(at, at + width);
  }
  return Literal(shape, std::move(data));
}

std::string FormatNpy(const Literal& array) {
  std::string header = absl::StrCat("{'descr': '<", CodeOf(array.shape().type()),
                                    "', 'fortran_order': False, 'shape': (");
  for (const int64_t size : array.shape().dims()) absl::StrAppend(&header, size, ",");
  header += ")}";
  // The data starts at a multiple of 64, after the magic, the version, the length and the header.
  header.append(63 - (kMagic.size() + 4 + header.size()) % 64, ' ').push_back('\n');
  const char prefix[] = {1, 0, static_cast<char>(header.size()),
                         static_cast<char>(header.size() >> 8)};
  return absl::StrCat(kMagic, std::string_view(prefix, 4), header, array.bytes());
}

}  // namespace hlod::cli
