#ifndef HLOD_COMPILER_HLO_LITERAL_H_
#define HLOD_COMPILER_HLO_LITERAL_H_

#include <complex>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "compiler/hlo/element.h"
#include "compiler/hlo/shape.h"

namespace hlod {

// The value of an array (row-major, whatever the shape's layout), a token or a tuple.
// Copies share their bytes until one of them is written.
class Literal {
 public:
  Literal() = default;                   // The empty tuple.
  explicit Literal(const Shape& shape);  // Every byte is zero.

  // `bytes` holds shape.byte_size() bytes of an array.
  Literal(Shape shape, std::string bytes);
  static Literal Tuple(std::vector<Literal> elements);

  // Scalars of any array type, converted as `convert` would.
  static Literal FromInt(ElementType type, int64_t value);
  static Literal FromDouble(ElementType type, double value);

  // The extremes of a type that is not complex. They are infinities where it has them.
  static Literal Lowest(ElementType type);
  static Literal Highest(ElementType type);

  const Shape& shape() const { return shape_; }
  absl::Span<const Literal> elements() const;
  std::vector<Literal> Leaves() const;

  std::string_view bytes() const;
  char* mutable_bytes();

  // The same bytes under another array shape of the same byte size.
  Literal Reshaped(const Shape& shape) const;

  // Elements by row-major position.
  ElementBits Get(int64_t position) const;
  uint64_t GetBits(int64_t position) const;  // The encoding, zero-extended. Not for c128.
  int64_t GetInt(int64_t position) const;    // pred and integers; a u64 wraps.
  double GetDouble(int64_t position) const;  // Any type that is not complex.
  std::complex<double> GetComplex(int64_t position) const;  // Any type.
  Literal GetScalar(int64_t position) const;

  // Setters convert as `convert` would, but for Set and SetBits.
  void Set(int64_t position, ElementBits element);
  void SetBits(int64_t position, uint64_t bits);
  void SetInt(int64_t position, int64_t value);
  void SetDouble(int64_t position, double value);
  void SetComplex(int64_t position, std::complex<double> value);

  // Whether an array has elements, and all have the same bits.
  bool IsSplat() const;

  // The value as it stands in HLO text: `{ {1, 2}, {3, 4} }`.
  std::string ToString() const;

  // Compares shapes and bits: a NaN equals itself, and 0 differs from -0.
  friend bool operator==(const Literal& a, const Literal& b);

 private:
  Shape shape_;
  std::shared_ptr<std::string> bytes_;
  std::shared_ptr<const std::vector<Literal>> elements_;
};

}  // namespace hlod

#endif  // HLOD_COMPILER_HLO_LITERAL_H_
