#include "compiler/hlo/literal.h"

#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <iterator>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/hlo/float_format.h"

namespace hlod {
namespace {

static_assert(std::endian::native == std::endian::little);

// A memcpy that the compiler turns into one move for each element width.
void CopyElement(void* to, const void* from, int width) {
  switch (width) {
    case 1:
      std::memcpy(to, from, 1);
      break;
    case 2:
      std::memcpy(to, from, 2);
      break;
    case 4:
      std::memcpy(to, from, 4);
      break;
    case 8:
      std::memcpy(to, from, 8);
      break;
    default:
      std::memcpy(to, from, sizeof(ElementBits));
  }
}

Literal ScalarOf(ElementType type, ElementBits element) {
  Literal scalar(Shape::Scalar(type));
  scalar.Set(0, element);
  return scalar;
}

// The shortest digits that read back as the same f32 or f64, and a NaN's payload if it has one.
void AppendFloat(ElementType type, uint64_t bits, std::string& text) {
  const double value = DecodeFloat(type, bits);
  if (std::isnan(value)) {
    text += std::signbit(value) ? "-nan" : "nan";
    const TypeInfo& format = InfoOf(type);
    const uint64_t payload = LowBits(bits, format.mantissa_bits);
    if (format.specials == FloatSpecials::kIeee && payload != uint64_t{1}
                                                                  << (format.mantissa_bits - 1)) {
      absl::StrAppend(&text, "(0x", absl::Hex(payload), ")");
    }
    return;
  }
  // XLA reads digits without a point or an exponent as an integer, which must fit in 64 bits.
  const auto style =
      std::abs(value) < 1e15 ? std::chars_format::general : std::chars_format::scientific;
  char digits[32];
  // The least f8e8m0fnu is a subnormal f32, whose shortest digits would round up.
  char* end = type == ElementType::kF64 || type == ElementType::kF8E8M0Fnu
                  ? std::to_chars(digits, std::end(digits), value, style).ptr
                  : std::to_chars(digits, std::end(digits), static_cast<float>(value), style).ptr;
  text.append(digits, end);
}

void AppendElement(ElementType type, ElementBits element, std::string& text) {
  switch (InfoOf(type).kind) {
    case TypeKind::kPred:
      text += element.low != 0 ? "true" : "false";
      break;
    case TypeKind::kSigned:
      absl::StrAppend(&text, ElementToInt(type, element));
      break;
    case TypeKind::kFloat:
      AppendFloat(type, element.low, text);
      break;
    case TypeKind::kComplex:
      text += "(";
      AppendFloat(RealTypeOf(type), element.low, text);
      text += ", ";
      AppendFloat(RealTypeOf(type), type == ElementType::kC64 ? element.low >> 32 : element.high,
                  text);
      text += ")";
      break;
    default:
      absl::StrAppend(&text, element.low);
  }
}

void AppendSubarray(const Literal& array, int64_t dim, int64_t& position, std::string& text) {
  const Shape& shape = array.shape();
  if (dim == shape.rank()) return AppendElement(shape.type(), array.Get(position++), text);
  const bool spaced = dim + 1 < shape.rank() && shape.dim(dim) > 0;
  text += spaced ? "{ " : "{";
  for (int64_t i = 0; i < shape.dim(dim); ++i) {
    if (i > 0) text += ", ";
    AppendSubarray(array, dim + 1, position, text);
  }
  text += spaced ? " }" : "}";
}

// Whether an array is empty, yet would print as a vast number of braces.
bool IsVastAndEmpty(const Shape& shape) {
  constexpr int64_t kMaxBraces = 1 << 20;
  int64_t braces = 1;
  for (int64_t size : shape.dims()) {
    if (size == 0) return braces > kMaxBraces;
    braces *= size;
  }
  return false;
}

}  // namespace

Literal::Literal(const Shape& shape) : shape_(shape) {
  if (shape.is_array()) {
    bytes_ = std::make_shared<std::string>(shape.byte_size(), '\0');
  } else if (shape.is_tuple()) {
    elements_ =
        std::make_shared<std::vector<Literal>>(shape.elements().begin(), shape.elements().end());
  }
}

Literal::Literal(Shape shape, std::string bytes)
    : shape_(std::move(shape)), bytes_(std::make_shared<std::string>(std::move(bytes))) {
  if (shape_.type() == ElementType::kPred) {
    for (char& byte : *bytes_) byte = byte != 0 ? 1 : 0;
  } else if (const int bits = BitWidth(shape_.type()); bits < 8) {
    for (char& byte : *bytes_) byte = static_cast<char>(byte & ((1 << bits) - 1));
  }
}

Literal Literal::Tuple(std::vector<Literal> elements) {
  std::vector<Shape> shapes;
  shapes.reserve(elements.size());
  for (const Literal& element : elements) shapes.push_back(element.shape());
  Literal tuple;
  tuple.shape_ = Shape::Tuple(std::move(shapes));
  tuple.elements_ = std::make_shared<std::vector<Literal>>(std::move(elements));
  return tuple;
}

Literal Literal::FromInt(ElementType type, int64_t value) {
  return ScalarOf(type, ElementFromInt(type, value));
}

Literal Literal::FromDouble(ElementType type, double value) {
  return ScalarOf(type, ElementFromDouble(type, value));
}

Literal Literal::Lowest(ElementType type) {
  if (type == ElementType::kPred || type == ElementType::kF8E8M0Fnu) return ScalarOf(type, {});
  if (IsFloat(type)) return FromDouble(type, -Highest(type).GetDouble(0));
  return FromDouble(type, -std::numeric_limits<double>::infinity());
}

Literal Literal::Highest(ElementType type) {
  const bool finite = IsFloat(type) && InfoOf(type).specials != FloatSpecials::kIeee;
  return FromDouble(type, finite ? LargestFinite(type) : std::numeric_limits<double>::infinity());
}

absl::Span<const Literal> Literal::elements() const {
  if (elements_ == nullptr) return {};
  return *elements_;
}

std::vector<Literal> Literal::Leaves() const {
  std::vector<Literal> leaves;
  std::vector<const Literal*> pending = {this};
  while (!pending.empty()) {
    const Literal* literal = pending.back();
    pending.pop_back();
    if (!literal->shape().is_tuple()) leaves.push_back(*literal);
    const absl::Span<const Literal> inner = literal->elements();
    for (size_t i = inner.size(); i > 0; --i) pending.push_back(&inner[i - 1]);
  }
  return leaves;
}

std::string_view Literal::bytes() const {
  if (bytes_ == nullptr) return "";
  return *bytes_;
}

char* Literal::mutable_bytes() {
  if (bytes_.use_count() != 1) bytes_ = std::make_shared<std::string>(bytes());
  return bytes_->data();
}

Literal Literal::Reshaped(const Shape& shape) const {
  const bool has_spare_bits = shape.type() == ElementType::kPred || BitWidth(shape.type()) < 8;
  if (has_spare_bits && shape.type() != shape_.type()) return {shape, std::string(bytes())};
  Literal reshaped = *this;
  reshaped.shape_ = shape;
  return reshaped;
}

ElementBits Literal::Get(int64_t position) const {
  const int bits = BitWidth(shape_.type());
  const int width = (bits + 7) / 8;
  ElementBits element;
  CopyElement(&element, bytes_->data() + position * width, width);
  if (bits < 8) element.low = LowBits(element.low, bits);
  return element;
}

uint64_t Literal::GetBits(int64_t position) const { return Get(position).low; }

int64_t Literal::GetInt(int64_t position) const {
  return ElementToInt(shape_.type(), Get(position));
}

double Literal::GetDouble(int64_t position) const {
  return ElementToDouble(shape_.type(), Get(position));
}

std::complex<double> Literal::GetComplex(int64_t position) const {
  return ElementToComplex(shape_.type(), Get(position));
}

Literal Literal::GetScalar(int64_t position) const {
  return ScalarOf(shape_.type(), Get(position));
}

void Literal::Set(int64_t position, ElementBits element) {
  const int width = ByteWidth(shape_.type());
  CopyElement(mutable_bytes() + position * width, &element, width);
}

void Literal::SetBits(int64_t position, uint64_t bits) {
  Set(position, {LowBits(bits, BitWidth(shape_.type()))});
}

void Literal::SetInt(int64_t position, int64_t value) {
  Set(position, ElementFromInt(shape_.type(), value));
}

void Literal::SetDouble(int64_t position, double value) {
  Set(position, ElementFromDouble(shape_.type(), value));
}

void Literal::SetComplex(int64_t position, std::complex<double> value) {
  Set(position, ElementFromComplex(shape_.type(), value));
}

bool Literal::IsSplat() const {
  const std::string_view all = bytes();
  const size_t width = ByteWidth(shape_.type());
  return !all.empty() && all.substr(width) == all.substr(0, all.size() - width);
}

std::string Literal::ToString() const {
  if (shape_.is_token()) return "token";
  if (shape_.is_tuple()) {
    auto append = [](std::string* text, const Literal& element) { *text += element.ToString(); };
    return absl::StrCat("(", absl::StrJoin(elements(), ", ", append), ")");
  }
  if (IsVastAndEmpty(shape_)) return "{}";
  std::string text;
  int64_t position = 0;
  AppendSubarray(*this, 0, position, text);
  return text;
}

bool operator==(const Literal& a, const Literal& b) {
  return a.shape_ == b.shape_ && (a.bytes_ == b.bytes_ || a.bytes() == b.bytes()) &&
         a.elements() == b.elements();
}

}  // namespace hlod
