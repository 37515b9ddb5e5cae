#include "backends/cpu/codegen/cpu_function.h"

#include <algorithm>
#include <cstdlib>

#include "backends/cpu/codegen/cost_model.h"
#include "backends/llvm/function_builder.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IntrinsicsX86.h"

namespace hlod::cpu {
namespace {

using kernel::Node;
using kernel::Op;
using llvm::Value;

class CpuFunction final : public FunctionBuilder {
 public:
  CpuFunction(const kernel::Kernel& kernel, Isa isa, llvm::Module& module)
      : FunctionBuilder(kernel, module), vector_bytes_(isa.vector_bytes()) {}

 private:
  Value* BufferAddress(const kernel::Buffer& buffer) override;
  Value* EmitLoad(const Node& node) override;
  void EmitStore(const Node& node) override;

  Value* EmitWholeLoad(const Node& node, int64_t first);
  int64_t MisalignmentInRegisters(const Node& node, int64_t lowest, int64_t span) const;
  Value* EmitThinnedLoad(const Node& node);
  Value* EmitLookup(const Node& node);

  const int vector_bytes_;
};

llvm::Align AlignOf(const Node& node) { return llvm::Align(ByteWidth(node.type)); }

Value* CpuFunction::BufferAddress(const kernel::Buffer& buffer) {
  if (buffer.kind == kernel::Buffer::Kind::kTable) return AddTable(buffer.contents, 0);
  if (buffer.kind == kernel::Buffer::Kind::kArgument) {
    llvm::Type* pointer = ir_.getPtrTy();
    return ir_.CreateLoad(pointer,
                          ir_.CreateConstGEP1_32(pointer, function_->getArg(0), buffer.argument));
  }
  llvm::AllocaInst* slot = ir_.CreateAlloca(llvm::ArrayType::get(ir_.getInt8Ty(), buffer.bytes));
  slot->setAlignment(llvm::Align(buffer.bytes >= 32 ? 32 : 8));
  return slot;
}

// The adjacent elements from `first` past the node's offset. Where they may cross an end of the
// buffer, the nearest vector inside is loaded, and shifted into place by way of the stack.
Value* CpuFunction::EmitWholeLoad(const Node& node, int64_t first) {
  llvm::Type* vector = TypeOf(node);
  if (node.op == Op::kLoad)
    return ir_.CreateAlignedLoad(vector, Step(node, Address(node), first), AlignOf(node));
  auto clamp = [&](Value* x, int64_t high) {
    x = ir_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, x, ir_.getInt64(0));
    return ir_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, x, ir_.getInt64(high));
  };
  auto load = [&](Value* base, Value* offset) {
    return ir_.CreateAlignedLoad(vector, ir_.CreateGEP(TypeOf(node.type), base, offset),
                                 AlignOf(node));
  };
  Value* wanted = ir_.CreateAdd(Operand(node, 0), ir_.getInt64(first));
  Value* inside =
      clamp(wanted, kernel_.buffers[node.target].bytes / ByteWidth(node.type) - node.lanes);
  llvm::BasicBlock& entry = function_->getEntryBlock();
  Value* slot =
      llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(llvm::ArrayType::get(vector, 3));
  ir_.CreateAlignedStore(load(buffers_[node.target], inside), Step(node, slot, node.lanes),
                         AlignOf(node));
  return load(slot, clamp(ir_.CreateAdd(ir_.CreateSub(wanted, inside), ir_.getInt64(node.lanes)),
                          int64_t{2} * node.lanes));
}

// A local array was stored in whole vectors, and stays in registers only if it is loaded as such.
// Returns how far the span starts into one, or -1 if that is unknown or they would leave the array.
int64_t CpuFunction::MisalignmentInRegisters(const Node& node, int64_t lowest, int64_t span) const {
  const kernel::Buffer& buffer = kernel_.buffers[node.target];
  const Node& offset = kernel_.nodes[node.operands[0]];
  if (node.op != Op::kLoad || buffer.kind != kernel::Buffer::Kind::kLocal ||
      offset.op != Op::kConstant) {
    return -1;
  }
  const int64_t first = offset.immediate + lowest;
  const int64_t end = (first + span + node.lanes - 1) / node.lanes * node.lanes;
  return end * ByteWidth(node.type) <= buffer.bytes ? first % node.lanes : -1;
}

// Otherwise the last vector overlaps the one before it, so that nothing beyond the last lane is
// read.
Value* CpuFunction::EmitThinnedLoad(const Node& node) {
  const int64_t lanes = node.lanes;
  const int64_t span = (lanes - 1) * std::abs(node.immediate) + 1;
  const int64_t lowest = node.immediate < 0 ? 1 - span : 0;
  const int64_t before = MisalignmentInRegisters(node, lowest, span);
  Value* result = nullptr;
  for (int64_t covered = -std::max<int64_t>(before, 0); covered < span; covered += lanes) {
    const int64_t first = lowest + (before < 0 ? std::min(covered, span - lanes) : covered);
    Value* piece = EmitWholeLoad(node, first);
    llvm::SmallVector<int, 32> picks;
    for (int lane = 0; lane < lanes; ++lane) {
      const int64_t at = lane * node.immediate - first;
      picks.push_back(static_cast<int>(at >= 0 && at < lanes ? at : lanes + lane));
    }
    result = ir_.CreateShuffleVector(
        piece, result != nullptr ? result : llvm::PoisonValue::get(TypeOf(node)), picks);
  }
  return result;
}

// A gather from a small table, such as a codebook. Its last piece overlaps the one before it.
Value* CpuFunction::EmitLookup(const Node& node) {
  const int lanes = vector_bytes_ / 4;
  const auto size = static_cast<int>(kernel_.buffers[node.target].bytes / 4);
  llvm::Type* floats = TypeOf(kernel::Type::kF32, lanes);
  llvm::SmallVector<llvm::Constant*, 16> exists;
  for (int lane = 0; lane < lanes; ++lane) exists.push_back(ir_.getInt1(lane < size));
  const auto piece_at = [&](int first) -> Value* {
    Value* address = Step(node, buffers_[node.target], first);
    if (size >= lanes) return ir_.CreateAlignedLoad(floats, address, AlignOf(node));
    return ir_.CreateMaskedLoad(floats, address, AlignOf(node), llvm::ConstantVector::get(exists),
                                llvm::Constant::getNullValue(floats));
  };
  Value* all = ir_.CreateAdd(
      ir_.CreateTrunc(Operand(node, 1), TypeOf(kernel::Type::kS32, node.lanes)),
      ir_.CreateVectorSplat(node.lanes, ir_.CreateTrunc(Operand(node, 0), ir_.getInt32Ty())));
  llvm::SmallVector<Value*> parts;
  for (int lane = 0; lane < node.lanes; lane += lanes) {
    Value* places = ir_.CreateShuffleVector(all, llvm::createSequentialMask(lane, lanes, 0));
    Value* found = nullptr;
    for (int covered = 0; covered < size; covered += lanes) {
      const int first = std::max(std::min(covered, size - lanes), 0);
      Value* start = llvm::ConstantInt::get(places->getType(), first);
      Value* picked = ir_.CreateIntrinsic(
          lanes == 16 ? llvm::Intrinsic::x86_avx512_permvar_sf_512
                      : llvm::Intrinsic::x86_avx2_permps,
          {piece_at(first), first == 0 ? places : ir_.CreateSub(places, start)});
      found =
          first == 0 ? picked : ir_.CreateSelect(ir_.CreateICmpSLT(places, start), found, picked);
    }
    parts.push_back(found);
  }
  return ir_.CreateBitCast(parts.size() == 1 ? parts[0] : llvm::concatenateVectors(ir_, parts),
                           TypeOf(node));
}

// Scattered lanes are loaded one by one: gather instructions are no faster on most cores.
Value* CpuFunction::EmitLoad(const Node& node) {
  if (RegistersOfTable(kernel_, node, vector_bytes_) > 0) return EmitLookup(node);
  Value* address = Address(node);
  Value* second = Operand(node, 1);
  if (node.op == Op::kLoad && second != nullptr) {
    return ir_.CreateMaskedLoad(TypeOf(node), address, AlignOf(node), second,
                                llvm::Constant::getNullValue(TypeOf(node)));
  }
  if (node.lanes == 1 || node.immediate == 1) return EmitWholeLoad(node, 0);
  if (node.op != Op::kGather && std::abs(node.immediate) <= kernel::kMaxShuffledStride)
    return EmitThinnedLoad(node);
  Value* result = llvm::PoisonValue::get(TypeOf(node));
  for (int lane = 0; lane < node.lanes; ++lane) {
    Value* element = ir_.CreateAlignedLoad(TypeOf(node.type),
                                           LaneAddress(node, address, second, lane), AlignOf(node));
    result = ir_.CreateInsertElement(result, element, lane);
  }
  return result;
}

void CpuFunction::EmitStore(const Node& node) {
  Value* address = Address(node);
  Value* value = Operand(node, 1);
  if (node.lanes == 1 || node.immediate == 1) {
    ir_.CreateAlignedStore(value, address, AlignOf(node));
  } else if (node.immediate == -1) {
    ir_.CreateAlignedStore(ir_.CreateVectorReverse(value), Step(node, address, 1 - node.lanes),
                           AlignOf(node));
  } else {
    for (int lane = 0; lane < node.lanes; ++lane) {
      ir_.CreateAlignedStore(ir_.CreateExtractElement(value, lane),
                             LaneAddress(node, address, Operand(node, 2), lane), AlignOf(node));
    }
  }
}

}  // namespace

llvm::Function* AddFunction(const kernel::Kernel& kernel, Isa isa, llvm::Module& module) {
  llvm::Function* function =
      CpuFunction(kernel, isa, module).Build({llvm::PointerType::get(module.getContext(), 0)});
  function->addFnAttr("no-jump-tables", "true");
  function->addFnAttr("tune-cpu", "generic");
  if (isa.Has(Isa::kAvx512)) function->addFnAttr("prefer-vector-width", "512");
  return function;
}

}  // namespace hlod::cpu
