#include "compiler/rewrite/patterns.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <vector>

#include "absl/hash/hash.h"

namespace hlod {
namespace {

bool IsComparison(const Instruction* x, Direction direction, const Instruction* a,
                  const Instruction* b) {
  return x->opcode == Opcode::kCompare && x->attributes().direction == direction &&
         !x->attributes().total_order && x->operand(0) == a && x->operand(1) == b;
}

bool IsSelection(const Instruction* x, const Instruction* a, const Instruction* b) {
  return x->opcode == Opcode::kSelect && x->operand(1) == a && x->operand(2) == b;
}

}  // namespace

// Covers the attributes that tell many users of one operand apart; equality checks the rest.
size_t HashOfOperation(const Instruction& x) {
  constexpr size_t kMaxHashedBytes = 1 << 16;
  size_t hash = absl::HashOf(x.opcode, x.type(), x.shape.dims(), x.number, x.dimensions);
  if (x.opcode == Opcode::kConstant && x.shape.is_array()) {
    return absl::HashOf(hash, x.literal().bytes().substr(0, kMaxHashedBytes));
  }
  for (const SliceDim& slice : x.attributes().slice) hash = absl::HashOf(hash, slice.start);
  for (const PadDim& padding : x.attributes().padding) hash = absl::HashOf(hash, padding.low);
  return hash;
}

const Literal* AsSplat(const Instruction* value) {
  if (value->opcode == Opcode::kBroadcast) value = value->operand(0);
  const bool scalar = value->shape.is_array() && value->shape.rank() == 0;
  return scalar && value->opcode == Opcode::kConstant ? &value->literal() : nullptr;
}

bool IsSplatOf(const Instruction* value, double number) {
  const Literal* splat = AsSplat(value);
  if (splat == nullptr || IsComplex(value->type())) return false;
  const double actual = splat->GetDouble(0);
  return actual == number &&
         (!IsFloat(value->type()) || std::signbit(actual) == std::signbit(number));
}

std::optional<Opcode> AsCommutativeReducer(const Computation& reducer) {
  const Instruction* root = reducer.root();
  if (reducer.size() != 3 || !IsCommutative(root->opcode)) return std::nullopt;
  const bool on_parameters = root->operand(0) != root->operand(1) &&
                             root->operand(0)->opcode == Opcode::kParameter &&
                             root->operand(1)->opcode == Opcode::kParameter;
  return on_parameters ? std::optional(root->opcode) : std::nullopt;
}

std::optional<Literal> IdentityOf(Opcode opcode, ElementType type) {
  if (IsComplex(type)) {
    if (opcode != Opcode::kAdd) return std::nullopt;
    Literal zero(Shape::Scalar(type));
    zero.SetComplex(0, {-0.0, -0.0});
    return zero;
  }
  if (InfoOf(type).specials == FloatSpecials::kExponentOnly) return std::nullopt;
  switch (opcode) {
    case Opcode::kAdd:
      return Literal::FromDouble(type, -0.0);
    case Opcode::kMultiply:
      return Literal::FromInt(type, 1);
    case Opcode::kMaximum:
      return Literal::Lowest(type);
    case Opcode::kMinimum:
      return Literal::Highest(type);
    case Opcode::kAnd:
      return Literal::FromInt(type, -1);
    case Opcode::kOr:
    case Opcode::kXor:
      return Literal::FromInt(type, 0);
    default:
      return std::nullopt;
  }
}

// pick_value = (a > b) | (a != a)
// pick_index = pick_value | ((a == b) & (i < j))
// (select(pick_value, a, b), select(pick_index, i, j))
bool IsArgExtremeReducer(const Computation& reducer) {
  const std::vector<Instruction*> parameters = reducer.Parameters();
  const Instruction* root = reducer.root();
  if (parameters.size() != 4 || root->opcode != Opcode::kTuple) return false;
  const Instruction *a = parameters[0], *i = parameters[1], *b = parameters[2], *j = parameters[3];
  if (!IsSelection(root->operand(0), a, b) || !IsSelection(root->operand(1), i, j)) return false;

  const Instruction* pick_value = root->operand(0)->operand(0);
  const Instruction* beats = pick_value;
  if (pick_value->opcode == Opcode::kOr) {
    if (!IsComparison(pick_value->operand(1), Direction::kNe, a, a)) return false;
    beats = pick_value->operand(0);
  } else if (IsFloat(a->type())) {
    return false;
  }
  if (!IsComparison(beats, Direction::kGt, a, b) && !IsComparison(beats, Direction::kLt, a, b)) {
    return false;
  }
  const Instruction* pick_index = root->operand(1)->operand(0);
  if (pick_index->opcode != Opcode::kOr || pick_index->operand(0) != pick_value) return false;
  const Instruction* tie = pick_index->operand(1);
  return tie->opcode == Opcode::kAnd && IsComparison(tie->operand(0), Direction::kEq, a, b) &&
         IsComparison(tie->operand(1), Direction::kLt, i, j);
}

std::optional<Cumulative> AsCumulative(const Instruction& instruction) {
  if (instruction.opcode != Opcode::kReduceWindow) return std::nullopt;
  const Shape& shape = instruction.operand(0)->shape;
  std::optional<Cumulative> found;
  for (int64_t dim = 0; dim < shape.rank(); ++dim) {
    const WindowDim& window = instruction.attributes().window[dim];
    if (window == WindowDim{}) continue;
    const int64_t size = shape.dim(dim);
    const bool reversed = window == WindowDim{.size = size, .pad_high = size - 1};
    if (found || (!reversed && window != WindowDim{.size = size, .pad_low = size - 1})) {
      return std::nullopt;
    }
    found = Cumulative{dim, reversed};
  }
  return found;
}

int64_t TermCount(const Instruction& instruction) {
  const Attributes& attributes = instruction.attributes();
  const Dims& sizes = instruction.operand(0)->shape.dims();
  if (instruction.opcode == Opcode::kReduce) return Product(Pick(sizes, instruction.dimensions));
  if (instruction.opcode == Opcode::kDot) {
    return Product(Pick(sizes, attributes.dot.lhs_contracting));
  }
  double terms = 1;
  if (instruction.opcode == Opcode::kConvolution) {
    const Shape& kernel = instruction.operand(1)->shape;
    terms = static_cast<double>(kernel.dim(attributes.convolution.kernel_input_feature));
  }
  for (const WindowDim& window : attributes.window) terms *= static_cast<double>(window.size);
  return static_cast<int64_t>(std::min(terms, 1e18));
}

int64_t WindowCount(const Instruction& scatter) {
  const Shape& updates = scatter.operands.back()->shape;
  return Product(
      Pick(updates.dims(), OtherDims(updates.rank(), scatter.attributes().indexing.window)));
}

bool IsFloatSum(const Instruction& instruction) {
  return instruction.shape.is_array() && IsFloat(RealTypeOf(instruction.type())) &&
         AsCommutativeReducer(*instruction.called[0]) == Opcode::kAdd;
}

bool IsExactConversionOfByte(const Instruction& instruction) {
  if (instruction.opcode != Opcode::kConvert) return false;
  const ElementType from = instruction.operand(0)->type();
  return IsInteger(from) && BitWidth(from) <= 8 &&
         (instruction.type() == ElementType::kBF16 || instruction.type() == ElementType::kF16);
}

const Instruction* StripReshapes(const Instruction* value) {
  while (value->opcode == Opcode::kReshape) value = value->operand(0);
  return value;
}

bool TransposeIsReshape(const Instruction& transpose) {
  Dims moved;
  for (int64_t dim : transpose.dimensions) {
    if (transpose.operand(0)->shape.dim(dim) != 1) moved.push_back(dim);
  }
  return std::ranges::is_sorted(moved);
}

}  // namespace hlod
