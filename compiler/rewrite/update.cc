#include "compiler/rewrite/update.h"

#include <utility>

#include "compiler/rewrite/lift.h"
#include "compiler/rewrite/patterns.h"

namespace hlod {

std::optional<Update> Update::Of(const Instruction* instruction) {
  const bool is_plain_scatter = instruction->opcode == Opcode::kScatter &&
                                instruction->shape.is_array() &&
                                instruction->operand(2)->type() == instruction->type() &&
                                instruction->called[0]->root()->type() == instruction->type() &&
                                CanLift(*instruction->called[0]);
  if (!is_plain_scatter && instruction->opcode != Opcode::kDynamicUpdateSlice) return std::nullopt;
  return Update(instruction);
}

bool Update::replaces() const {
  if (!is_scatter()) return true;
  const Instruction* root = instruction_->called[0]->root();
  return root->opcode == Opcode::kParameter && root->number == 1;
}

bool Update::adds() const {
  return is_scatter() && AsCommutativeReducer(*instruction_->called[0]) == Opcode::kAdd;
}

bool Update::may_overlap() const {
  if (!is_scatter()) return false;
  const Dims& batching = instruction_->attributes().indexing.operand_batching;
  return WindowCount(*instruction_) > Product(Pick(instruction_->shape.dims(), batching));
}

Dims Update::WindowSizes() const {
  if (!is_scatter()) return values()->shape.dims();
  const IndexingDims& dims = instruction_->attributes().indexing;
  Dims sizes(instruction_->shape.rank(), 1);
  const Dims spanned = OtherDims(std::ssize(sizes), Join(dims.collapsed, dims.operand_batching));
  for (size_t i = 0; i < spanned.size(); ++i)
    sizes[spanned[i]] = values()->shape.dim(dims.window[i]);
  return sizes;
}

Instruction* Update::AsSlice(Builder& b) const {
  const Dims& index_map = instruction_->attributes().indexing.index_map;
  Instruction* indices = b.Reshape(instruction_->operand(1), {std::ssize(index_map)});
  Instruction::List corner(instruction_->shape.rank(), b.Int(indices->type(), 0));
  for (int64_t i = 0; i < std::ssize(index_map); ++i)
    corner[index_map[i]] = b.Reshape(b.SliceInDim(indices, 0, {i, i + 1}), {});
  return b.DynamicUpdateSlice(destination(), b.Reshape(values(), WindowSizes()), corner);
}

Instruction* Update::Read(Instruction* array, Builder& b) const {
  const Dims& sizes = values()->shape.dims();
  if (!is_scatter()) return b.DynamicSlice(array, starts(), sizes);
  const IndexingDims& dims = instruction_->attributes().indexing;
  Instruction gather(Opcode::kGather, Shape(array->type(), sizes),
                     {array, instruction_->operand(1)});
  Attributes& attributes = gather.mutable_attributes();
  attributes.indexing = dims;
  attributes.indexing.unique_indices = false;
  attributes.sizes = WindowSizes();
  return b.Add(std::move(gather));
}

Instruction* Update::Scatter(Instruction* array, Instruction* values, Computation* combiner,
                             Builder& b) const {
  Instruction scatter(Opcode::kScatter, array->shape, {array, instruction_->operand(1), values});
  scatter.mutable_attributes().indexing = instruction_->attributes().indexing;
  scatter.called = {combiner};
  return b.Add(std::move(scatter));
}

Instruction* Update::Write(Instruction* array, Instruction* values, Module& module,
                           Builder& b) const {
  if (!is_scatter()) return b.DynamicUpdateSlice(array, values, starts());
  Builder replace(*module.AddComputation("replace"));
  replace.Parameter(0, Shape::Scalar(array->type()));
  replace.computation().set_root(replace.Parameter(1, Shape::Scalar(array->type())));
  return Scatter(array, values, &replace.computation(), b);
}

Instruction* Update::Add(Instruction* array, Instruction* values, Module& module,
                         Builder& b) const {
  if (is_scatter())
    return Scatter(array, values, AddReducer(module, Opcode::kAdd, array->type()), b);
  return Write(array, b.Binary(Opcode::kAdd, Read(array, b), values), module, b);
}

Instruction* Update::Combine(Instruction* old, Builder& b) const {
  return replaces() ? values() : ApplyToArrays(*instruction_->called[0], {old, values()}, b);
}

}  // namespace hlod
