#include "backends/llvm/function_builder.h"

#include <bit>
#include <numeric>
#include <vector>

#include "llvm/IR/Intrinsics.h"
#include "llvm/IR/MDBuilder.h"

namespace hlod {
namespace {

using kernel::kNone;
using kernel::Node;
using kernel::Op;
using llvm::Value;

// From one basic block to another, LLVM takes apart any vector whose length is no power of two.
int PaddedLanes(int lanes) { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(lanes))); }

}  // namespace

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

Value* FunctionBuilder::AddTable(const std::string& bytes, unsigned address_space) {
  llvm::Constant* contents = llvm::ConstantDataArray::getString(ir_.getContext(), bytes, false);
  auto* table = new llvm::GlobalVariable(  // The module owns it.
      module_, contents->getType(), true, llvm::GlobalValue::PrivateLinkage, contents, "table",
      nullptr, llvm::GlobalValue::NotThreadLocal, address_space);
  table->setAlignment(llvm::Align(16));
  return table;
}

Value* FunctionBuilder::LaneAddress(const Node& node, Value* address, Value* offsets, int lane) {
  if (offsets == nullptr) return Step(node, address, lane * node.immediate);
  return ir_.CreateGEP(TypeOf(node.type), address, ir_.CreateExtractElement(offsets, lane));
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
      return function_->getArg(function_->arg_size() - 2);
    case Op::kEnd:
      return function_->getArg(function_->arg_size() - 1);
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
    case Op::kMax:
    case Op::kMin:
    case Op::kReciprocal:
    case Op::kRoundToBf16:
      return EmitShortcut(node);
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
    SkipMostPolls(after);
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
    } else if (node.op == Op::kPrefetch) {
      // To read data, into the second level of the cache.
      ir_.CreateIntrinsic(llvm::Intrinsic::prefetch, {ir_.getPtrTy()},
                          {Address(node), ir_.getInt32(0), ir_.getInt32(2), ir_.getInt32(1)});
    } else if (node.op == Op::kGet) {
      values_[id] = Resized(
          ir_.CreateLoad(TypeOf(node.type, PaddedLanes(node.lanes)), variables_[node.target]),
          node.lanes);
    } else if (node.op == Op::kSet) {
      ir_.CreateStore(Resized(Operand(node, 0), PaddedLanes(node.lanes)), variables_[node.target]);
    } else if (node.op >= Op::kThread && node.op <= Op::kCompareSwap) {
      values_[id] = EmitCooperation(node);
    } else if (node.op >= Op::kFor) {
      EmitControl(node);
    } else {
      values_[id] = EmitArithmetic(node);
    }
  }
}

llvm::Function* FunctionBuilder::Build(llvm::ArrayRef<llvm::Type*> pointers) {
  llvm::SmallVector<llvm::Type*> parameters(pointers);
  parameters.append(2, ir_.getInt64Ty());
  function_ = llvm::Function::Create(llvm::FunctionType::get(ir_.getVoidTy(), parameters, false),
                                     llvm::GlobalValue::ExternalLinkage, "kernel", module_);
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

}  // namespace hlod
