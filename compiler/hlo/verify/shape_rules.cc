#include "compiler/hlo/verify/shape_rules.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "compiler/hlo/module_limits.h"

namespace hlod::shape_rules {
namespace {

// A tuple may be 100,000 wide, and a status must fit in an RPC's trailers.
std::string Abbreviated(std::string text) {
  constexpr size_t kMaxLength = 400;
  if (text.size() > kMaxLength) text.replace(kMaxLength, std::string::npos, "...");
  return text;
}

}  // namespace

MessagePiece::MessagePiece(const char* piece) : text(piece) {}
MessagePiece::MessagePiece(std::string_view piece) : text(piece) {}
MessagePiece::MessagePiece(int64_t number) : text(absl::StrCat(number)) {}
MessagePiece::MessagePiece(ElementType type) : text(NameOf(type)) {}
MessagePiece::MessagePiece(const Shape& shape) : text(Abbreviated(shape.ToString())) {}
MessagePiece::MessagePiece(const Dims& dims)
    : text(Abbreviated(absl::StrCat("{", absl::StrJoin(dims, ","), "}"))) {}

absl::Status Invalid(std::initializer_list<MessagePiece> message) {
  std::string text;
  for (const MessagePiece& piece : message) text += piece.text;
  return absl::InvalidArgumentError(text);
}

absl::Status CheckSignature(std::string_view role, const Signature& callee,
                            absl::Span<const Shape> parameters, const Shape& result) {
  HLOD_REQUIRE(callee.parameters.size() == parameters.size(), role, " has ",
               std::ssize(callee.parameters), " parameters, but needs ", std::ssize(parameters));
  for (int64_t i = 0; i < std::ssize(parameters); ++i) {
    HLOD_REQUIRE(callee.parameters[i] == parameters[i], "parameter ", i, " of ", role, " is ",
                 callee.parameters[i], ", but must be ", parameters[i]);
  }
  HLOD_REQUIRE(callee.result == result, role, " returns ", callee.result, ", but must return ",
               result);
  return absl::OkStatus();
}

absl::Status CheckReducer(const Signature& reducer, Operands arrays) {
  std::vector<Shape> parameters;
  for (size_t i = 0; i < 2 * arrays.size(); ++i) {
    parameters.push_back(Shape::Scalar(arrays[i % arrays.size()]->type()));
  }
  HLOD_ASSIGN_OR_RETURN(const Shape result, ArraysLike(arrays, {}));
  return CheckSignature("the reducer", reducer, parameters, result);
}

absl::Status CheckSameSizes(Operands arrays) {
  HLOD_REQUIRE(!arrays.empty(), "needs an operand");
  for (const Instruction* array : arrays) {
    HLOD_REQUIRE(array->shape.dims() == arrays[0]->shape.dims(), "operands ", arrays[0]->shape,
                 " and ", array->shape, " differ in size");
  }
  return absl::OkStatus();
}

absl::Status CheckOneDimension(const Instruction& instruction, const Shape& shape) {
  const Dims& dims = instruction.dimensions;
  HLOD_REQUIRE(dims.size() == 1 && AreDistinctDims(dims, shape.rank()), dims,
               " is not one dimension of ", shape);
  return absl::OkStatus();
}

absl::Status CheckExtents(DimSpan sizes, int64_t dim, std::initializer_list<WideInt> extents) {
  int64_t others = 1;
  for (int64_t i = 0; i < std::ssize(sizes); ++i) {
    if (i != dim) others *= std::max<int64_t>(sizes[i], 1);
  }
  const int64_t limit = kMaxExtent / others;
  for (WideInt extent : extents) {
    if (extent > limit || extent < -limit) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "a window, stride, dilation or padding of dimension ", dim, " reaches over ", limit));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Dims> WindowPlaces(const Shape& operand, DimSpan dims,
                                  absl::Span<const WindowDim> window) {
  HLOD_REQUIRE(window.size() == dims.size(), "the window has ", std::ssize(window),
               " dimensions, but needs ", std::ssize(dims));
  Dims places;
  WideInt volume = 1;
  for (int64_t i = 0; i < std::ssize(window); ++i) {
    const WindowDim& w = window[i];
    HLOD_REQUIRE(w.size > 0 && w.stride > 0 && w.window_dilation > 0 && w.base_dilation > 0,
                 "the size, stride and dilations of window dimension ", i, " must be positive");
    const int64_t size = operand.dim(dims[i]);
    const WideInt dilated = size == 0 ? 0 : WideInt{size - 1} * w.base_dilation + 1;
    const WideInt span = WideInt{w.size - 1} * w.window_dilation + 1;
    HLOD_RETURN_IF_ERROR(CheckExtents(
        operand.dims(), dims[i],
        {dilated, span, w.stride, w.pad_low, w.pad_high, w.window_dilation, w.base_dilation}));
    volume *= w.size;
    if (volume > kMaxExtent) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the window has over ", kMaxExtent, " elements"));
    }
    const auto room = static_cast<int64_t>(dilated + w.pad_low + w.pad_high - span);
    places.push_back(room < 0 ? 0 : room / w.stride + 1);
  }
  return places;
}

Inferred ArraysLike(Operands arrays, DimSpan sizes) {
  std::vector<Shape> shapes;
  for (const Instruction* array : arrays) {
    HLOD_RETURN_IF_ERROR(CheckArrayBounds(array->type(), sizes));
    shapes.emplace_back(array->type(), sizes);
  }
  return shapes.size() == 1 ? shapes[0] : Shape::Tuple(std::move(shapes));
}

Shape TupleOfShapes(Operands operands) {
  std::vector<Shape> shapes;
  shapes.reserve(operands.size());
  for (const Instruction* operand : operands) shapes.push_back(operand->shape);
  return Shape::Tuple(std::move(shapes));
}

}  // namespace hlod::shape_rules
