#include "backends/llvm/lower_kernel.h"

#include <bit>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Intrinsics.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"

namespace hlod {
namespace {

using kernel::kNone;
using kernel::Node;
using kernel::Op;
using llvm::Value;

class FunctionBuilder {
 public:
  FunctionBuilder(const kernel::Kernel& kernel, llvm::Module& module)
      : kernel_(kernel), module_(module), ir_(module.getContext()), values_(kernel.nodes.size()) {}

  llvm::Function* Build();

 private:
  llvm::Type* TypeOf(kernel::Type type, int lanes = 1);
  llvm::Type* TypeOf(const Node& node) { return TypeOf(node.type, node.lanes); }
  llvm::BasicBlock* NewBlock() { return llvm::BasicBlock::Create(ir_.getContext(), "", function_); }
  Value* Operand(const Node& node, int position);
  Value* Resized(Value* vector, int lanes);
  Value* BufferAddress(const kernel::Buffer& buffer);

  void EmitBlock(int32_t block);
  void EmitControl(const Node& node);
  Value* EmitArithmetic(const Node& node);
  Value* EmitComparison(const Node& node);
  Value* EmitCast(const Node& node);

  Value* Address(const Node& node) {
    return ir_.CreateGEP(TypeOf(node.type), buffers_[node.target], Operand(node, 0));
  }
  Value* Step(const Node& node, Value* address, int64_t elements) {
    return elements == 0 ? address : ir_.CreateConstGEP1_64(TypeOf(node.type), address, elements);
  }
  Value* LaneAddress(const Node& node, Value* address, Value* offsets, int lane);
  Value* EmitLoad(const Node& node);
  Value* EmitWholeLoad(const Node& node, int64_t first);
  Value* EmitThinnedLoad(const Node& node);
  void EmitStore(const Node& node);

  const kernel::Kernel& kernel_;
  llvm::Module& module_;
  llvm::IRBuilder<> ir_;
  llvm::Function* function_ = nullptr;
  llvm::BasicBlock* loop_exit_ = nullptr;
  std::vector<Value*> values_;
  std::vector<Value*> buffers_;
  std::vector<Value*> variables_;
};

llvm::Align AlignOf(const Node& node) { return llvm::Align(ByteWidth(node.type)); }

// From one basic block to another, LLVM takes apart any vector whose length is no power of two.
int PaddedLanes(int lanes) { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(lanes))); }

Value* FunctionBuilder::Resized(Value* vector, int lanes) {
  const auto* type = llvm::dyn_cast<llvm::FixedVectorType>(vector->getType());
  if (type == nullptr || type->getNumElements() == lanes) return vector;
  llvm::SmallVector<int, 64> picks(lanes, llvm::PoisonMaskElem);
  std::iota(picks.begin(),
            picks.begin() + std::min<int>(lanes, static_cast<int>(type->getNumElements())), 0);
  return ir_.CreateShuffleVector(vector, picks);
}

llvm::Type* FunctionBuilder::TypeOf(kernel::Type type, int lanes) {
  llvm::Type* scalar = ir_.getIntNTy(type == kernel::Type::kPred ? 1 : BitWidth(type));
  if (type == kernel::Type::kF16) scalar = ir_.getHalfTy();
  if (type == kernel::Type::kF32) scalar = ir_.getFloatTy();
  if (type == kernel::Type::kF64) scalar = ir_.getDoubleTy();
  return lanes == 1 ? scalar : llvm::FixedVectorType::get(scalar, lanes);
}

Value* FunctionBuilder::Operand(const Node& node, int position) {
  const int32_t id = node.operands[position];
  if (id == kNone) return nullptr;
  if (values_[id] == nullptr) {
    const Node& constant = kernel_.nodes[id];
    const unsigned width = TypeOf(constant)->getScalarSizeInBits();
    const llvm::APInt bits(width, constant.immediate, false, true);
    values_[id] = ir_.CreateBitCast(ir_.getInt(bits), TypeOf(constant));
  }
  const int lanes = kernel_.nodes[id].lanes;
  auto* defined = llvm::dyn_cast<llvm::Instruction>(values_[id]);
  if (defined == nullptr || defined->getParent() == ir_.GetInsertBlock() ||
      lanes == PaddedLanes(lanes))
    return values_[id];
  Value* padded = nullptr;
  {
    const llvm::IRBuilderBase::InsertPointGuard guard(ir_);
    ir_.SetInsertPoint(defined->getNextNode());
    padded = Resized(defined, PaddedLanes(lanes));
  }
  return Resized(padded, lanes);
}

Value* FunctionBuilder::BufferAddress(const kernel::Buffer& buffer) {
  if (buffer.kind == kernel::Buffer::Kind::kArgument) {
    llvm::Type* pointer = ir_.getPtrTy();
    return ir_.CreateLoad(pointer,
                          ir_.CreateConstGEP1_32(pointer, function_->getArg(0), buffer.argument));
  }
  if (buffer.kind == kernel::Buffer::Kind::kLocal) {
    llvm::AllocaInst* slot = ir_.CreateAlloca(llvm::ArrayType::get(ir_.getInt8Ty(), buffer.bytes));
    slot->setAlignment(llvm::Align(buffer.bytes >= 32 ? 32 : 8));
    return slot;
  }
  llvm::Constant* contents =
      llvm::ConstantDataArray::getString(ir_.getContext(), buffer.contents, false);
  auto* table = new llvm::GlobalVariable(module_, contents->getType(), true,  // The module owns it.
                                         llvm::GlobalValue::PrivateLinkage, contents);
  table->setAlignment(llvm::Align(16));
  return table;
}

Value* FunctionBuilder::LaneAddress(const Node& node, Value* address, Value* offsets, int lane) {
  if (offsets == nullptr) return Step(node, address, lane * node.immediate);
  return ir_.CreateGEP(TypeOf(node.type), address, ir_.CreateExtractElement(offsets, lane));
}

// The adjacent elements from `first` past the node's offset. Where they may cross an end of the
// buffer, the nearest vector inside is loaded, and shifted into place by way of the stack.
Value* FunctionBuilder::EmitWholeLoad(const Node& node, int64_t first) {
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

// The last vector overlaps the one before it, so that nothing beyond the last lane is read.
Value* FunctionBuilder::EmitThinnedLoad(const Node& node) {
  const int64_t lanes = node.lanes;
  const int64_t span = (lanes - 1) * std::abs(node.immediate) + 1;
  const int64_t lowest = node.immediate < 0 ? 1 - span : 0;
  Value* result = nullptr;
  for (int64_t covered = 0; covered < span; covered += lanes) {
    const int64_t first = lowest + std::min(covered, span - lanes);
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

// Scattered lanes are loaded one by one: gather instructions are no faster on most cores.
Value* FunctionBuilder::EmitLoad(const Node& node) {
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

void FunctionBuilder::EmitStore(const Node& node) {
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

Value* FunctionBuilder::EmitComparison(const Node& node) {
  using enum llvm::CmpInst::Predicate;
  // For floats, signed and unsigned integers; in the order of Op.
  constexpr llvm::CmpInst::Predicate kPredicates[][3] = {{FCMP_OEQ, ICMP_EQ, ICMP_EQ},
                                                         {FCMP_UNE, ICMP_NE, ICMP_NE},
                                                         {FCMP_OLT, ICMP_SLT, ICMP_ULT},
                                                         {FCMP_OLE, ICMP_SLE, ICMP_ULE},
                                                         {FCMP_UNO, ICMP_NE, ICMP_NE}};
  const kernel::Type type = kernel_.nodes[node.operands[0]].type;
  const int column = IsFloat(type) ? 0 : 2 - static_cast<int>(IsSigned(type));
  return ir_.CreateCmp(kPredicates[static_cast<int>(node.op) - static_cast<int>(Op::kEq)][column],
                       Operand(node, 0), Operand(node, 1));
}

Value* FunctionBuilder::EmitCast(const Node& node) {
  const kernel::Type from = kernel_.nodes[node.operands[0]].type;
  Value* x = Operand(node, 0);
  if (!IsFloat(from) && !IsFloat(node.type))
    return ir_.CreateIntCast(x, TypeOf(node), IsSigned(from));
  Value* cast = ir_.CreateCast(
      llvm::CastInst::getCastOpcode(x, IsSigned(from), TypeOf(node), IsSigned(node.type)), x,
      TypeOf(node));
  return IsFloat(node.type) ? cast : ir_.CreateFreeze(cast);
}

Value* FunctionBuilder::EmitArithmetic(const Node& node) {
  namespace intrinsic = llvm::Intrinsic;
  Value* a = Operand(node, 0);
  Value* b = Operand(node, 1);
  const bool is_float = IsFloat(node.type);
  const bool is_signed = IsSigned(node.type);
  auto defined = [&](Value* shift) {
    return llvm::isa<llvm::Constant>(b) ? shift : ir_.CreateFreeze(shift);
  };
  switch (node.op) {
    case Op::kBegin:
      return function_->getArg(1);
    case Op::kEnd:
      return function_->getArg(2);
    case Op::kLane: {
      llvm::SmallVector<uint32_t, 64> lanes(node.lanes);
      std::iota(lanes.begin(), lanes.end(), 0);
      return llvm::ConstantDataVector::get(ir_.getContext(), lanes);
    }
    case Op::kSplat:
      return ir_.CreateVectorSplat(node.lanes, a);
    case Op::kAdd:
      return is_float ? ir_.CreateFAdd(a, b) : ir_.CreateAdd(a, b);
    case Op::kSub:
      return is_float ? ir_.CreateFSub(a, b) : ir_.CreateSub(a, b);
    case Op::kMul:
      return is_float ? ir_.CreateFMul(a, b) : ir_.CreateMul(a, b);
    case Op::kDiv:
      if (is_float) return ir_.CreateFDiv(a, b);
      return is_signed ? ir_.CreateSDiv(a, b) : ir_.CreateUDiv(a, b);
    case Op::kRem:
      return is_signed ? ir_.CreateSRem(a, b) : ir_.CreateURem(a, b);
    case Op::kMulAdd:
      return ir_.CreateIntrinsic(intrinsic::fmuladd, {a->getType()}, {a, b, Operand(node, 2)});
    case Op::kAnd:
      return ir_.CreateAnd(a, b);
    case Op::kOr:
      return ir_.CreateOr(a, b);
    case Op::kXor:
      return ir_.CreateXor(a, b);
    case Op::kShl:
      return defined(ir_.CreateShl(a, b));
    case Op::kShr:
      return defined(is_signed ? ir_.CreateAShr(a, b) : ir_.CreateLShr(a, b));
    case Op::kNeg:
      return is_float ? ir_.CreateFNeg(a) : ir_.CreateNeg(a);
    case Op::kAbs:
      return is_float ? ir_.CreateUnaryIntrinsic(intrinsic::fabs, a)
                      : ir_.CreateBinaryIntrinsic(intrinsic::abs, a, ir_.getFalse());
    case Op::kSqrt:
      return ir_.CreateUnaryIntrinsic(intrinsic::sqrt, a);
    case Op::kFloor:
      return ir_.CreateUnaryIntrinsic(intrinsic::floor, a);
    case Op::kCeil:
      return ir_.CreateUnaryIntrinsic(intrinsic::ceil, a);
    case Op::kTrunc:
      return ir_.CreateUnaryIntrinsic(intrinsic::trunc, a);
    case Op::kRoundEven:
      return ir_.CreateUnaryIntrinsic(intrinsic::roundeven, a);
    case Op::kPopcount:
      return ir_.CreateUnaryIntrinsic(intrinsic::ctpop, a);
    case Op::kLeadingZeros:
      return ir_.CreateBinaryIntrinsic(intrinsic::ctlz, a, ir_.getFalse());
    case Op::kSelect:
      return ir_.CreateSelect(a, b, Operand(node, 2));
    case Op::kCast:
      return EmitCast(node);
    case Op::kBitcast:
      return ir_.CreateBitCast(a, TypeOf(node));
    case Op::kShuffle: {
      const std::vector<int>& picks = kernel_.shuffles[node.immediate];
      if (!a->getType()->isVectorTy()) {
        a = ir_.CreateVectorSplat(1, a);
        b = ir_.CreateVectorSplat(1, b);
      }
      Value* picked = ir_.CreateShuffleVector(a, b, picks);
      return node.lanes == 1 ? ir_.CreateExtractElement(picked, uint64_t{0}) : picked;
    }
    case Op::kAny:
      return ir_.CreateIsNotNull(
          ir_.CreateBitCast(a, ir_.getIntNTy(kernel_.nodes[node.operands[0]].lanes)));
    default:
      return EmitComparison(node);
  }
}

void FunctionBuilder::EmitControl(const Node& node) {
  llvm::BasicBlock* before = ir_.GetInsertBlock();
  llvm::BasicBlock* next = NewBlock();
  if (node.op == Op::kBreakUnless) {
    ir_.CreateCondBr(Operand(node, 0), next, loop_exit_);
    return ir_.SetInsertPoint(next);
  }
  llvm::BasicBlock* after = NewBlock();
  llvm::MDNode* rarely = llvm::MDBuilder(ir_.getContext()).createUnlikelyBranchWeights();
  if (node.op == Op::kReturnIfSet) {
    Value* flag = ir_.CreateLoad(ir_.getInt8Ty(), buffers_[node.target], true);
    ir_.CreateCondBr(ir_.CreateIsNotNull(flag), next, after, rarely);
    ir_.SetInsertPoint(next);
    ir_.CreateRetVoid();
  } else if (node.op == Op::kIf) {
    const bool is_rare = kernel_.blocks[node.target].is_rare;
    ir_.CreateCondBr(Operand(node, 0), next, after, is_rare ? rarely : nullptr);
    ir_.SetInsertPoint(next);
    EmitBlock(node.target);
    ir_.CreateBr(after);
  } else if (node.op == Op::kLoop) {
    ir_.CreateBr(next);
    ir_.SetInsertPoint(next);
    llvm::BasicBlock* outer_exit = std::exchange(loop_exit_, after);
    EmitBlock(node.target);
    loop_exit_ = outer_exit;
    ir_.CreateBr(next);
  } else {
    ir_.CreateBr(next);
    ir_.SetInsertPoint(next);
    llvm::PHINode* index = ir_.CreatePHI(ir_.getInt64Ty(), 2);
    values_[node.operands[2]] = index;
    EmitBlock(node.target);
    Value* following = ir_.CreateAdd(index, ir_.getInt64(1), "", true, true);
    index->addIncoming(Operand(node, 0), before);
    index->addIncoming(following, ir_.GetInsertBlock());
    ir_.CreateCondBr(ir_.CreateICmpNE(following, Operand(node, 1)), next, after);
  }
  after->moveAfter(ir_.GetInsertBlock());
  ir_.SetInsertPoint(after);
}

void FunctionBuilder::EmitBlock(int32_t block) {
  for (int32_t id : kernel_.blocks[block].nodes) {
    const Node& node = kernel_.nodes[id];
    if (node.op >= Op::kLoad && node.op <= Op::kGather) {
      values_[id] = EmitLoad(node);
    } else if (node.op == Op::kStore || node.op == Op::kScatter) {
      EmitStore(node);
    } else if (node.op == Op::kGet) {
      values_[id] = Resized(
          ir_.CreateLoad(TypeOf(node.type, PaddedLanes(node.lanes)), variables_[node.target]),
          node.lanes);
    } else if (node.op == Op::kSet) {
      ir_.CreateStore(Resized(Operand(node, 0), PaddedLanes(node.lanes)), variables_[node.target]);
    } else if (node.op >= Op::kFor) {
      EmitControl(node);
    } else {
      values_[id] = EmitArithmetic(node);
    }
  }
}

llvm::Function* FunctionBuilder::Build() {
  llvm::FunctionType* type = llvm::FunctionType::get(
      ir_.getVoidTy(), {ir_.getPtrTy(), ir_.getInt64Ty(), ir_.getInt64Ty()}, false);
  function_ = llvm::Function::Create(type, llvm::GlobalValue::ExternalLinkage, "kernel", module_);
  function_->setDoesNotThrow();
  ir_.SetInsertPoint(NewBlock());
  for (const kernel::Buffer& buffer : kernel_.buffers) buffers_.push_back(BufferAddress(buffer));
  for (const kernel::VariableType& variable : kernel_.variables) {
    variables_.push_back(ir_.CreateAlloca(TypeOf(variable.type, PaddedLanes(variable.lanes))));
  }
  EmitBlock(0);
  ir_.CreateRetVoid();
  return function_;
}

}  // namespace

llvm::Function* LowerKernel(const kernel::Kernel& kernel, llvm::Module& module) {
  return FunctionBuilder(kernel, module).Build();
}

}  // namespace hlod
