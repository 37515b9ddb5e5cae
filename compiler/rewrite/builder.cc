#include "compiler/rewrite/builder.h"

#include <algorithm>
#include <string>
#include <utility>

namespace hlod {

Instruction* Builder::Append(std::unique_ptr<Instruction> instruction) {
  return computation_.Add(std::move(instruction));
}

Instruction* Builder::Add(Instruction instruction) {
  if (instruction.origin < 0) instruction.origin = origin_;
  if (pins_ && MayRound(instruction.opcode)) instruction.pinned = true;
  return Append(std::make_unique<Instruction>(std::move(instruction)));
}

Instruction* Builder::Add(Opcode opcode, Shape shape, Operands operands) {
  return Add(Instruction(opcode, std::move(shape), operands));
}

Instruction* Builder::Clone(const Instruction& original, Operands operands) {
  return Clone(original, operands, original.shape);
}

Instruction* Builder::Clone(const Instruction& original, Operands operands, Shape shape) {
  Instruction clone = original;
  clone.shape = std::move(shape);
  clone.operands.assign(operands.begin(), operands.end());
  clone.control_predecessors.clear();
  return Add(std::move(clone));
}

Instruction* Builder::Inline(const Computation& callee, Operands arguments) {
  std::vector<Instruction*> values(callee.size());
  for (const Instruction* original : callee.instructions()) {
    if (original->opcode == Opcode::kParameter) {
      values[original->id] = arguments[original->number];
      continue;
    }
    Instruction::List operands;
    for (const Instruction* operand : original->operands) operands.push_back(values[operand->id]);
    values[original->id] = Clone(*original, operands);
  }
  return values[callee.root()->id];
}

Instruction* Builder::Parameter(int64_t number, Shape shape) {
  Instruction parameter(Opcode::kParameter, std::move(shape));
  parameter.number = number;
  return Add(std::move(parameter));
}

Instruction* Builder::Constant(Literal literal) {
  Instruction constant(Opcode::kConstant, literal.shape());
  constant.set_literal(std::move(literal));
  return Add(std::move(constant));
}

Instruction* Builder::Int(ElementType type, int64_t value) {
  return Constant(Literal::FromInt(type, value));
}

Instruction* Builder::Full(const Shape& shape, double value) {
  return Broadcast(Constant(Literal::FromDouble(shape.type(), value)), shape.dims());
}

Instruction* Builder::FullInt(const Shape& shape, int64_t value) {
  return Broadcast(Int(shape.type(), value), shape.dims());
}

Instruction* Builder::Iota(Shape shape, int64_t dimension) {
  Instruction iota(Opcode::kIota, std::move(shape));
  iota.dimensions = {dimension};
  return Add(std::move(iota));
}

Instruction* Builder::Unary(Opcode opcode, Instruction* x) {
  ElementType type = x->type();
  if (opcode == Opcode::kAbs || opcode == Opcode::kReal || opcode == Opcode::kImag) {
    type = RealTypeOf(type);
  }
  if (opcode == Opcode::kIsFinite) type = ElementType::kPred;
  return Add(opcode, x->shape.WithType(type), {x});
}

Instruction::List Builder::BroadcastScalars(Instruction::List operands) {
  const Instruction* widest =
      std::ranges::max(operands, {}, [](const Instruction* x) { return x->shape.rank(); });
  for (Instruction*& operand : operands) {
    if (operand->shape.rank() == 0) operand = Broadcast(operand, widest->shape.dims());
  }
  return operands;
}

Instruction* Builder::Binary(Opcode opcode, Instruction* a, Instruction* b) {
  const Instruction::List operands = BroadcastScalars({a, b});
  ElementType type = a->type();
  if (opcode == Opcode::kComplex) {
    type = type == ElementType::kF32 ? ElementType::kC64 : ElementType::kC128;
  }
  return Add(opcode, operands[0]->shape.WithType(type), operands);
}

Instruction* Builder::Compare(Direction direction, Instruction* a, Instruction* b) {
  const Instruction::List operands = BroadcastScalars({a, b});
  Instruction compare(Opcode::kCompare, operands[0]->shape.WithType(ElementType::kPred), operands);
  compare.mutable_attributes().direction = direction;
  return Add(std::move(compare));
}

Instruction* Builder::Select(Instruction* predicate, Instruction* on_true, Instruction* on_false) {
  const Instruction::List operands = BroadcastScalars({predicate, on_true, on_false});
  return Add(Opcode::kSelect, operands[1]->shape, operands);
}

Instruction* Builder::Convert(Instruction* x, ElementType type) {
  return x->type() == type ? x : Add(Opcode::kConvert, x->shape.WithType(type), {x});
}

Instruction* Builder::BitcastConvert(Instruction* x, ElementType type) {
  if (x->type() == type) return x;
  Dims sizes = x->shape.dims();
  if (BitWidth(x->type()) > BitWidth(type)) sizes.push_back(BitWidth(x->type()) / BitWidth(type));
  if (BitWidth(x->type()) < BitWidth(type)) sizes.pop_back();
  return Add(Opcode::kBitcastConvert, Shape(type, sizes), {x});
}

Instruction* Builder::Broadcast(Instruction* x, DimSpan sizes, DimSpan positions) {
  if (x->shape.dims() == sizes && std::ranges::is_sorted(positions)) return x;
  Instruction broadcast(Opcode::kBroadcast, Shape(x->type(), sizes), {x});
  broadcast.dimensions.assign(positions.begin(), positions.end());
  return Add(std::move(broadcast));
}

Instruction* Builder::Reshape(Instruction* x, DimSpan sizes) {
  return x->shape.dims() == sizes ? x : Add(Opcode::kReshape, Shape(x->type(), sizes), {x});
}

Instruction* Builder::Transpose(Instruction* x, DimSpan permutation) {
  if (std::ranges::is_sorted(permutation)) return x;
  Instruction transpose(Opcode::kTranspose, Shape(x->type(), Pick(x->shape.dims(), permutation)),
                        {x});
  transpose.dimensions.assign(permutation.begin(), permutation.end());
  return Add(std::move(transpose));
}

Instruction* Builder::Reverse(Instruction* x, DimSpan dimensions) {
  if (dimensions.empty()) return x;
  Instruction reverse(Opcode::kReverse, x->shape, {x});
  reverse.dimensions.assign(dimensions.begin(), dimensions.end());
  return Add(std::move(reverse));
}

Instruction* Builder::Slice(Instruction* x, std::vector<SliceDim> slice) {
  Dims sizes;
  for (const SliceDim& s : slice) sizes.push_back((s.limit - s.start + s.stride - 1) / s.stride);
  if (sizes == x->shape.dims()) return x;
  Instruction sliced(Opcode::kSlice, Shape(x->type(), sizes), {x});
  sliced.mutable_attributes().slice = std::move(slice);
  return Add(std::move(sliced));
}

Instruction* Builder::SliceInDim(Instruction* x, int64_t dimension, SliceDim range) {
  std::vector<SliceDim> slice;
  for (int64_t size : x->shape.dims()) slice.push_back({0, size, 1});
  slice[dimension] = range;
  return Slice(x, std::move(slice));
}

Instruction* Builder::Concatenate(Operands parts, int64_t dimension) {
  if (parts.size() == 1) return parts[0];
  Dims sizes = parts[0]->shape.dims();
  for (const Instruction* part : parts.subspan(1)) sizes[dimension] += part->shape.dim(dimension);
  Instruction joined(Opcode::kConcatenate, Shape(parts[0]->type(), sizes), parts);
  joined.dimensions = {dimension};
  return Add(std::move(joined));
}

Instruction* Builder::Pad(Instruction* x, Instruction* value, std::vector<PadDim> padding) {
  if (std::ranges::all_of(padding, [](const PadDim& p) { return p == PadDim{}; })) return x;
  Dims sizes = x->shape.dims();
  for (size_t i = 0; i < sizes.size(); ++i) {
    const PadDim& p = padding[i];
    sizes[i] += p.low + p.high + std::max<int64_t>(sizes[i] - 1, 0) * p.interior;
  }
  Instruction padded(Opcode::kPad, Shape(x->type(), sizes), {x, value});
  padded.mutable_attributes().padding = std::move(padding);
  return Add(std::move(padded));
}

Instruction* Builder::CutDimension(Instruction* x, int64_t dimension, int64_t piece_size,
                                   Instruction* filler) {
  Dims sizes = x->shape.dims();
  const int64_t pieces = CeilDiv(sizes[dimension], piece_size);
  std::vector<PadDim> padding(sizes.size());
  padding[dimension].high = pieces * piece_size - sizes[dimension];
  sizes[dimension] = piece_size;
  sizes.insert(sizes.begin() + dimension, pieces);
  return Reshape(Pad(x, filler, padding), sizes);
}

Instruction* Builder::DynamicSlice(Instruction* x, Operands starts, DimSpan sizes) {
  Instruction slice(Opcode::kDynamicSlice, Shape(x->type(), sizes), {x});
  slice.operands.insert(slice.operands.end(), starts.begin(), starts.end());
  slice.mutable_attributes().sizes.assign(sizes.begin(), sizes.end());
  return Add(std::move(slice));
}

Instruction* Builder::DynamicUpdateSlice(Instruction* x, Instruction* update, Operands starts) {
  Instruction updated(Opcode::kDynamicUpdateSlice, x->shape, {x, update});
  updated.operands.insert(updated.operands.end(), starts.begin(), starts.end());
  return Add(std::move(updated));
}

Instruction* Builder::Reduce(Instruction* x, Instruction* init, DimSpan dimensions,
                             Computation* reducer) {
  const Dims sizes = Pick(x->shape.dims(), OtherDims(x->shape.rank(), dimensions));
  Instruction reduce(Opcode::kReduce, Shape(x->type(), sizes), {x, init});
  reduce.dimensions.assign(dimensions.begin(), dimensions.end());
  reduce.called = {reducer};
  return Add(std::move(reduce));
}

Instruction* Builder::Dot(Instruction* lhs, Instruction* rhs, DotDims dims) {
  const Dims lhs_free = OtherDims(lhs->shape.rank(), Join(dims.lhs_batch, dims.lhs_contracting));
  const Dims rhs_free = OtherDims(rhs->shape.rank(), Join(dims.rhs_batch, dims.rhs_contracting));
  const Dims sizes = Join(Pick(lhs->shape.dims(), Join(dims.lhs_batch, lhs_free)),
                          Pick(rhs->shape.dims(), rhs_free));
  Instruction dot(Opcode::kDot, Shape(lhs->type(), sizes), {lhs, rhs});
  dot.mutable_attributes().dot = std::move(dims);
  return Add(std::move(dot));
}

Instruction* Builder::Tuple(Operands elements) {
  std::vector<Shape> shapes;
  for (const Instruction* element : elements) shapes.push_back(element->shape);
  return Add(Opcode::kTuple, Shape::Tuple(std::move(shapes)), elements);
}

Instruction* Builder::GetTupleElement(Instruction* tuple, int64_t index) {
  if (tuple->opcode == Opcode::kTuple) return tuple->operand(index);
  Instruction element(Opcode::kGetTupleElement, tuple->shape.element(index), {tuple});
  element.number = index;
  return Add(std::move(element));
}

Instruction* Builder::While(Instruction* state, Computation* condition, Computation* body) {
  Instruction loop(Opcode::kWhile, state->shape, {state});
  loop.called = {body, condition};
  return Add(std::move(loop));
}

std::vector<Instruction*> Builder::Leaves(Instruction* value) {
  if (!value->shape.is_tuple()) return {value};
  std::vector<Instruction*> leaves;
  for (int64_t i = 0; i < std::ssize(value->shape.elements()); ++i) {
    for (Instruction* leaf : Leaves(GetTupleElement(value, i))) leaves.push_back(leaf);
  }
  return leaves;
}

Instruction* Builder::FromLeaves(const Shape& shape, Operands leaves) {
  if (!shape.is_tuple()) return leaves[0];
  std::vector<Instruction*> elements;
  for (int64_t i = 0; i < std::ssize(shape.elements()); ++i) {
    elements.push_back(FromLeaves(shape.element(i), leaves.subspan(shape.first_leaf_of(i))));
  }
  return Tuple(elements);
}

Computation* AddReducer(Module& module, Opcode opcode, ElementType type) {
  Computation* reducer = module.AddComputation(std::string(NameOf(opcode)));
  Builder builder(*reducer);
  Instruction* a = builder.Parameter(0, Shape::Scalar(type));
  Instruction* b = builder.Parameter(1, Shape::Scalar(type));
  reducer->set_root(builder.Binary(opcode, a, b));
  return reducer;
}

}  // namespace hlod
