// The simplifier's rules for operations that only move elements.

#include <algorithm>
#include <optional>
#include <vector>

#include "compiler/passes/simplify/simplify.h"
#include "compiler/rewrite/patterns.h"

namespace hlod {
namespace {

// The numbers of the dimensions whose size is not 1.
Dims ProperDims(const Shape& shape) {
  Dims proper;
  for (int64_t dim = 0; dim < shape.rank(); ++dim) {
    if (shape.dim(dim) != 1) proper.push_back(dim);
  }
  return proper;
}

Instruction* SimplifyBroadcast(const Instruction& broadcast, Builder& b) {
  Instruction* x = broadcast.operand(0);
  const Dims& sizes = broadcast.shape.dims();
  // A broadcast's operand has no dimension of size 1, so that equal broadcasts look equal.
  if (const Dims proper = ProperDims(x->shape); std::ssize(proper) < x->shape.rank()) {
    return b.Broadcast(b.Reshape(x, Pick(x->shape.dims(), proper)), sizes,
                       Pick(broadcast.dimensions, proper));
  }
  // broadcast(broadcast(x)) => broadcast(x)
  if (x->opcode == Opcode::kBroadcast) {
    return b.Broadcast(x->operand(0), sizes, Pick(broadcast.dimensions, x->dimensions));
  }
  // broadcast(x) => reshape(x), if it only adds dimensions of size 1 to an array
  if (x->shape.rank() > 0 && x->shape.element_count() == broadcast.shape.element_count() &&
      std::ranges::is_sorted(broadcast.dimensions)) {
    return b.Reshape(x, sizes);
  }
  return x->shape.rank() == 0 && sizes.empty() ? x : nullptr;
}

// reshape(broadcast(x)) => broadcast(x), if each dimension of x comes through the reshape whole
Instruction* ReshapeBroadcast(const Instruction& broadcast, const Dims& sizes, Builder& b) {
  const Dims from = RowMajorStrides(broadcast.shape.dims());
  const Dims to = RowMajorStrides(sizes);
  Dims positions;
  for (int64_t dim : broadcast.dimensions) {
    int64_t match = 0;
    while (match < std::ssize(sizes) &&
           (to[match] != from[dim] || sizes[match] != broadcast.shape.dim(dim))) {
      ++match;
    }
    if (match == std::ssize(sizes) || sizes[match] == 1) return nullptr;
    positions.push_back(match);
  }
  return b.Broadcast(broadcast.operand(0), sizes, positions);
}

Instruction* SimplifyReshape(const Instruction& reshape, Builder& b) {
  Instruction* x = reshape.operand(0);
  const Dims& sizes = reshape.shape.dims();
  if (x->shape.dims() == sizes) return x;
  // reshape(reshape(x)) => reshape(x)
  if (x->opcode == Opcode::kReshape) return b.Reshape(x->operand(0), sizes);
  if (x->opcode == Opcode::kBroadcast) return ReshapeBroadcast(*x, sizes, b);
  return x->shape.rank() == 0 ? b.Broadcast(x, sizes) : nullptr;
}

// transpose(concatenate(a, b)) => concatenate(reshape(a), reshape(b)), if it only moves the
// dimension along which a few arrays are stacked
Instruction* StackElsewhere(const Instruction& transpose, Builder& b) {
  constexpr int64_t kMaxParts = 9;
  const Instruction& stack = *transpose.operand(0);
  const int64_t from = stack.dimensions[0];
  auto is_layer = [&](const Instruction* part) { return part->shape.dim(from) == 1; };
  Dims others = transpose.dimensions;
  others.erase(std::ranges::find(others, from));
  if (stack.operand_count() > kMaxParts || !std::ranges::all_of(stack.operands, is_layer) ||
      !std::ranges::is_sorted(others)) {
    return nullptr;
  }
  Instruction::List parts;
  for (Instruction* part : stack.operands)
    parts.push_back(b.Reshape(part, Pick(part->shape.dims(), transpose.dimensions)));
  return b.Concatenate(parts, InversePermutation(transpose.dimensions)[from]);
}

Instruction* SimplifyTranspose(const Instruction& transpose, Rewriter& b) {
  Instruction* x = transpose.operand(0);
  if (TransposeIsReshape(transpose)) return b.Reshape(x, transpose.shape.dims());
  // transpose(transpose(x)) => transpose(x)
  if (x->opcode == Opcode::kTranspose) {
    return b.Transpose(x->operand(0), Pick(x->dimensions, transpose.dimensions));
  }
  // transpose(broadcast(x)) => broadcast(x)
  if (x->opcode == Opcode::kBroadcast) {
    return b.Broadcast(x->operand(0), transpose.shape.dims(),
                       Pick(InversePermutation(transpose.dimensions), x->dimensions));
  }
  const bool is_sole_use = x->opcode == Opcode::kConcatenate && b.UseCount(x) == 1;
  return is_sole_use ? StackElsewhere(transpose, b) : nullptr;
}

// slice(concatenate(a, b)) => slice(b), if it lies within b
Instruction* SliceOnePart(const Instruction& joined, std::vector<SliceDim> slice, Builder& b) {
  constexpr int64_t kMaxPartsSearched = 256;
  if (joined.operand_count() > kMaxPartsSearched) return nullptr;
  SliceDim& range = slice[joined.dimensions[0]];
  for (Instruction* part : joined.operands) {
    const int64_t size = part->shape.dim(joined.dimensions[0]);
    if (range.start < size) return range.limit <= size ? b.Slice(part, slice) : nullptr;
    range.start -= size;
    range.limit -= size;
  }
  return nullptr;
}

Instruction* SimplifySlice(const Instruction& instruction, Builder& b) {
  Instruction* x = instruction.operand(0);
  std::vector<SliceDim> slice = instruction.attributes().slice;
  if (x->shape == instruction.shape) return x;
  // slice(slice(x)) => slice(x)
  if (x->opcode == Opcode::kSlice) {
    for (size_t i = 0; i < slice.size(); ++i) {
      const SliceDim& inner = x->attributes().slice[i];
      const int64_t count = instruction.shape.dim(static_cast<int64_t>(i));
      const int64_t start = inner.start + slice[i].start * inner.stride;
      const int64_t stride = count > 1 ? slice[i].stride * inner.stride : 1;
      slice[i] = {start, start + (count - 1) * stride + 1, stride};
    }
    return b.Slice(x->operand(0), slice);
  }
  // slice(broadcast(x)) => broadcast(slice(x))
  if (x->opcode == Opcode::kBroadcast &&
      x->operand(0)->shape.dims() == Pick(x->shape.dims(), x->dimensions)) {
    std::vector<SliceDim> narrow;
    for (int64_t dim : x->dimensions) narrow.push_back(slice[dim]);
    return b.Broadcast(b.Slice(x->operand(0), narrow), instruction.shape.dims(), x->dimensions);
  }
  return x->opcode == Opcode::kConcatenate ? SliceOnePart(*x, slice, b) : nullptr;
}

Instruction* SimplifyDynamicSlice(const Instruction& instruction, Builder& b) {
  Instruction* x = instruction.operand(0);
  // dynamic-slice(broadcast(x)) => broadcast(x), if it takes all of x
  if (x->opcode == Opcode::kBroadcast &&
      x->operand(0)->shape.dims() == Pick(instruction.shape.dims(), x->dimensions) &&
      x->operand(0)->shape.dims() == Pick(x->shape.dims(), x->dimensions)) {
    return b.Broadcast(x->operand(0), instruction.shape.dims(), x->dimensions);
  }
  // dynamic-slice(x, starts) => slice(x), if each start is a constant or has no room to vary
  std::vector<SliceDim> slice;
  for (int64_t dim = 0; dim < x->shape.rank(); ++dim) {
    const int64_t size = instruction.shape.dim(dim);
    const int64_t room = x->shape.dim(dim) - size;
    const Literal* known = AsSplat(instruction.operand(dim + 1));
    if (known == nullptr && room > 0) return nullptr;
    int64_t start = known == nullptr ? 0 : known->GetInt(0);
    if (start < 0) start = IsUnsigned(known->shape().type()) ? room : 0;
    start = std::min(start, room);
    slice.push_back({start, start + size, 1});
  }
  return b.Slice(x, slice);
}

Instruction* SimplifyConcatenate(const Instruction& joined, Builder& b) {
  std::vector<Instruction*> parts;
  for (Instruction* part : joined.operands) {
    if (part->shape.element_count() > 0) parts.push_back(part);
  }
  if (parts.size() > 1 && parts.size() == joined.operands.size()) return nullptr;
  return b.Concatenate(parts, joined.dimensions[0]);
}

}  // namespace

Instruction* SimplifyMovement(Instruction& instruction, Rewriter& builder) {
  const Shape& shape = instruction.shape;
  switch (instruction.opcode) {
    case Opcode::kBroadcast:
      return SimplifyBroadcast(instruction, builder);
    case Opcode::kReshape:
      return SimplifyReshape(instruction, builder);
    case Opcode::kTranspose:
      return SimplifyTranspose(instruction, builder);
    case Opcode::kSlice:
      return SimplifySlice(instruction, builder);
    case Opcode::kDynamicSlice:
      return SimplifyDynamicSlice(instruction, builder);
    case Opcode::kConcatenate:
      return SimplifyConcatenate(instruction, builder);
    case Opcode::kBitcastConvert:
      return instruction.operand(0)->type() == shape.type() ? instruction.operand(0) : nullptr;
    case Opcode::kReduce: {
      // reduce(x, init) => f(reshape(x), init), over one term
      const std::optional<Opcode> opcode = AsCommutativeReducer(*instruction.called[0]);
      if (!opcode || TermCount(instruction) != 1) return nullptr;
      return builder.Binary(*opcode, builder.Reshape(instruction.operand(0), shape.dims()),
                            instruction.operand(1));
    }
    case Opcode::kIota:
      // An iota along a dimension of size 1 is zero.
      return shape.dim(instruction.dimensions[0]) == 1 ? builder.Full(shape, 0) : nullptr;
    case Opcode::kReverse: {
      const bool moves = Product(Pick(shape.dims(), instruction.dimensions)) > 1;
      return moves ? nullptr : instruction.operand(0);
    }
    case Opcode::kPad: {
      Instruction* x = instruction.operand(0);
      if (x->shape.element_count() == 0) {
        return builder.Broadcast(instruction.operand(1), shape.dims());
      }
      const auto& padding = instruction.attributes().padding;
      return std::ranges::count(padding, PadDim{}) == shape.rank() ? x : nullptr;
    }
    case Opcode::kDynamicUpdateSlice: {
      Instruction* update = instruction.operand(1);
      if (update->shape.element_count() == 0) return instruction.operand(0);
      return update->shape == shape ? update : nullptr;
    }
    default:
      return nullptr;
  }
}

}  // namespace hlod
