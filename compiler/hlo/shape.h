#ifndef HLOD_COMPILER_HLO_SHAPE_H_
#define HLOD_COMPILER_HLO_SHAPE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "compiler/hlo/element_type.h"

namespace hlod {

// Sizes of dimensions, dimension numbers or coordinates.
using Dims = absl::InlinedVector<int64_t, 4>;
using DimSpan = absl::Span<const int64_t>;

inline int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
int64_t Product(DimSpan sizes);
Dims RowMajorStrides(DimSpan sizes);
Dims Sequence(int64_t count, int64_t first = 0);  // first, first + 1, ...
Dims Pick(DimSpan values, DimSpan positions);     // result[i] = values[positions[i]]
Dims InversePermutation(DimSpan permutation);
Dims OtherDims(int64_t rank, DimSpan dims);  // The numbers below `rank` that are not in `dims`.
Dims Join(DimSpan first, DimSpan second, DimSpan third = {});

// The type of an HLO value: an array, a token, or a tuple of shapes. Copies share a tuple's
// elements, so they are cheap however wide it is.
//
// Every array is stored row-major. A layout is kept only for printing, export and `bitcast`.
class Shape {
 public:
  Shape() = default;  // The empty tuple.
  Shape(ElementType type, DimSpan dims) : type_(type), dims_(dims.begin(), dims.end()) {}
  static Shape Scalar(ElementType type) { return {type, {}}; }
  static Shape Token() { return {ElementType::kToken, {}}; }
  static Shape Tuple(std::vector<Shape> elements);

  ElementType type() const { return type_; }
  bool is_tuple() const { return type_ == ElementType::kTuple; }
  bool is_token() const { return type_ == ElementType::kToken; }
  bool is_array() const { return !is_tuple() && !is_token(); }

  // Arrays. A dynamic dimension's size is its bound.
  const Dims& dims() const { return dims_; }
  int64_t dim(int64_t number) const { return dims_[number]; }
  int64_t rank() const { return static_cast<int64_t>(dims_.size()); }
  int64_t element_count() const { return Product(dims_); }
  Shape WithType(ElementType type) const;
  bool is_dynamic(int64_t number) const { return (dynamic_ >> number & 1) != 0; }
  void set_dynamic(int64_t number, bool dynamic);
  Dims minor_to_major() const;
  bool has_default_layout() const { return details_ == nullptr || is_tuple(); }
  void set_minor_to_major(DimSpan order);

  // Tuples.
  absl::Span<const Shape> elements() const;
  const Shape& element(int64_t number) const { return elements()[number]; }

  // The arrays and tokens within a shape, depth first, are its leaves. Both take constant time.
  int64_t leaf_count() const;
  int64_t first_leaf_of(int64_t element_number) const;
  std::vector<Shape> Leaves() const;

  int64_t byte_size() const;  // Of all leaves.
  bool is_static() const;     // No leaf has a dynamic dimension.

  // `f32[2,<=3]` or `(s32[], token[])`.
  std::string ToString(bool with_layout = false) const;

  // Compares types and sizes, and ignores layouts and which dimensions are dynamic.
  friend bool operator==(const Shape& a, const Shape& b);

  static constexpr int kMaxRank = 64;

 private:
  struct Details;

  ElementType type_ = ElementType::kTuple;
  uint64_t dynamic_ = 0;  // One bit for each dimension.
  Dims dims_;
  std::shared_ptr<const Details> details_;
};

}  // namespace hlod

#endif  // HLOD_COMPILER_HLO_SHAPE_H_
