#include "backends/cpu/select/select_function.h"

#include "backends/cpu/select/selection.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ProfDataUtils.h"

namespace hlod::cpu::select {
namespace {

using llvm::Instruction;
using llvm::Value;

bool IsMask(const Value* value) { return IsVector(value) && BitsOf(value) == 1; }

bool IsScalarInteger(const Value* value) { return value->getType()->isIntegerTy(); }

class FunctionSelector {
 public:
  FunctionSelector(llvm::MachineFunction& function, const llvm::LoopInfo& loops)
      : function_(function), loops_(loops), s_(function, loops) {}

  void Run();

 private:
  const llvm::TargetRegisterClass* ClassOf(const Value* value) const;
  void AddPhis(const llvm::PHINode& phi);
  void PassValues(const llvm::BasicBlock* from, const llvm::BasicBlock* to);
  void SelectBranch(const llvm::BranchInst& x);
  void SelectBinary(const llvm::BinaryOperator& x);
  void SelectCall(const llvm::IntrinsicInst& x);
  bool ChoosesInVectors(const llvm::SelectInst& x) const;
  void Select(const Instruction& x);

  llvm::MachineFunction& function_;
  const llvm::LoopInfo& loops_;
  Selection s_;
  llvm::DenseMap<const llvm::PHINode*, llvm::SmallVector<llvm::MachineInstrBuilder, 4>> phis_;
};

// From block to block, a mask is for lanes of 4 bytes.
const llvm::TargetRegisterClass* FunctionSelector::ClassOf(const Value* value) const {
  if (IsMask(value)) {
    return s_.has_avx512() ? s_.ClassNamed("VK16")
                           : s_.VectorClass(s_.LayoutOf(LanesOf(value), 4).register_bytes);
  }
  const Layout layout = s_.LayoutOf(value);
  if (IsVector(value)) return s_.VectorClass(layout.register_bytes);
  const llvm::StringRef bits = layout.is_wide() ? "64" : "32";
  return IsFloat(value) ? s_.ClassNamed("FR" + bits + (s_.has_avx512() ? "X" : ""))
                        : s_.ClassNamed("GR" + bits);
}

void FunctionSelector::AddPhis(const llvm::PHINode& phi) {
  const Layout layout = IsMask(&phi) ? s_.LayoutOf(LanesOf(&phi), 4) : s_.LayoutOf(&phi);
  Registers pieces;
  for (int i = 0; i < layout.count; ++i)
    pieces.push_back(
        phis_[&phi].emplace_back(s_.Phi(s_.BlockFor(phi.getParent()), ClassOf(&phi))).getReg(0));
  if (IsMask(&phi)) return s_.SetMask(&phi, 4, pieces);
  s_.Set(&phi, pieces);
}

void FunctionSelector::PassValues(const llvm::BasicBlock* from, const llvm::BasicBlock* to) {
  for (const llvm::PHINode& phi : to->phis()) {
    const Value* value = phi.getIncomingValueForBlock(from);
    const Registers pieces = IsMask(value)     ? s_.MaskOf(value, 4)
                             : IsVector(value) ? s_.Vector(value)
                                               : Registers{s_.Scalar(value)};
    for (size_t i = 0; i < pieces.size(); ++i) {
      const Register piece = s_.Fit(pieces[i], ClassOf(&phi));
      phis_[&phi][i].addUse(piece).addMBB(s_.block());
    }
  }
}

void FunctionSelector::SelectBranch(const llvm::BranchInst& x) {
  const llvm::BasicBlock* from = x.getParent();
  for (const llvm::BasicBlock* to : llvm::successors(from)) PassValues(from, to);
  llvm::MachineBasicBlock* first = s_.BlockFor(x.getSuccessor(0));
  if (x.isUnconditional()) {
    s_.StartEnding();
    s_.block()->addSuccessor(first, llvm::BranchProbability::getOne());
    s_.Emit("JMP_1", {first});
    return;
  }
  llvm::MachineBasicBlock* second = s_.BlockFor(x.getSuccessor(1));
  Require(first != second);

  // The chances decide where the allocator spills, and which blocks are laid out together.
  uint64_t taken = 1;
  uint64_t not_taken = 1;
  const llvm::Loop* loop = loops_.getLoopFor(from);
  if (!llvm::extractBranchWeights(x, taken, not_taken) && loop != nullptr &&
      !loop->contains(x.getSuccessor(1)))
    taken = 31;
  const auto chance = llvm::BranchProbability::getBranchProbability(taken, taken + not_taken);
  s_.block()->addSuccessor(first, chance);
  s_.block()->addSuccessor(second, chance.getCompl());

  s_.Scalar(x.getCondition());  // Others may need it too.
  s_.StartEnding();
  s_.Emit("JCC_1", {first, SetFlags(x.getCondition(), s_)});
  s_.Emit("JMP_1", {second});
}

// Scalar logic stays where its operands are: a float's bits, or the results of comparing floats.
void FunctionSelector::SelectBinary(const llvm::BinaryOperator& x) {
  const Value* a = x.getOperand(0);
  const Value* b = x.getOperand(1);
  if (x.isIntDivRem()) return SelectDivision(x, s_);
  const bool is_logic = x.isBitwiseLogicOp();
  if (IsMask(&x) || (is_logic && s_.MaskBytesOf(a) != 0 && s_.MaskBytesOf(b) != 0))
    return SelectMaskLogic(x.getOpcode(), x, s_);
  const bool in_vectors = is_logic && (BitsOf(&x) == 32 || BitsOf(&x) == 64) &&
                          (s_.IsInVectorRegister(a) || s_.IsInVectorRegister(b));
  if (IsScalarInteger(&x) && !in_vectors) return SelectScalarArithmetic(x, s_);
  SelectArithmetic(x, s_);
}

bool FunctionSelector::ChoosesInVectors(const llvm::SelectInst& x) const {
  if (!IsScalarInteger(&x)) return true;
  auto is_there = [&](const Value* each) {
    return llvm::isa<llvm::Constant>(each) || s_.IsInVectorRegister(each);
  };
  return BitsOf(&x) >= 32 && s_.MaskBytesOf(x.getCondition()) != 0 && is_there(x.getTrueValue()) &&
         is_there(x.getFalseValue());
}

void FunctionSelector::SelectCall(const llvm::IntrinsicInst& x) {
  if (x.getIntrinsicID() == llvm::Intrinsic::masked_load) return SelectMaskedLoad(x, s_);
  if (x.getIntrinsicID() == llvm::Intrinsic::prefetch) return SelectPrefetch(x, s_);
  if (IsScalarInteger(&x)) return SelectScalarIntrinsic(x, s_);
  SelectIntrinsic(x, s_);
}

void FunctionSelector::Select(const Instruction& x) {
  using llvm::cast;
  if (x.isBinaryOp()) return SelectBinary(cast<llvm::BinaryOperator>(x));
  if (x.isCast()) return SelectCast(cast<llvm::CastInst>(x), s_);
  switch (x.getOpcode()) {
    case Instruction::PHI:
    case Instruction::GetElementPtr:  // It becomes part of the addresses that use it.
      return;
    case Instruction::Alloca: {
      const auto& memory = cast<llvm::AllocaInst>(x);
      const uint64_t bytes =
          memory.getAllocationSize(x.getDataLayout()).value_or(llvm::TypeSize::getZero());
      return s_.SetSlot(
          &memory, function_.getFrameInfo().CreateStackObject(std::max<uint64_t>(bytes, 1),
                                                              memory.getAlign(), false, &memory));
    }
    case Instruction::Br:
      return SelectBranch(cast<llvm::BranchInst>(x));
    case Instruction::Ret:
      s_.StartEnding();
      s_.Emit("RET64", {});
      return;
    case Instruction::Load:
      return SelectLoad(cast<llvm::LoadInst>(x), s_);
    case Instruction::Store:
      return SelectStore(cast<llvm::StoreInst>(x), s_);
    case Instruction::FNeg:
      return SelectArithmetic(x, s_);
    case Instruction::Freeze:
      return s_.Set(&x, s_.Vector(x.getOperand(0)));
    case Instruction::ICmp:
    case Instruction::FCmp:
      if (IsScalarInteger(x.getOperand(0)))
        return SelectScalarComparison(cast<llvm::ICmpInst>(x), s_);
      return SelectComparison(cast<llvm::CmpInst>(x), s_);
    case Instruction::Select: {
      const auto& choice = cast<llvm::SelectInst>(x);
      return ChoosesInVectors(choice) ? SelectChoice(choice, s_) : SelectScalarChoice(choice, s_);
    }
    case Instruction::ShuffleVector:
      return SelectShuffle(cast<llvm::ShuffleVectorInst>(x), s_);
    case Instruction::InsertElement:
      return SelectInsert(cast<llvm::InsertElementInst>(x), s_);
    case Instruction::ExtractElement:
      return SelectExtract(cast<llvm::ExtractElementInst>(x), s_);
    default:
      Require(llvm::isa<llvm::IntrinsicInst>(x));
      return SelectCall(cast<llvm::IntrinsicInst>(x));
  }
}

void FunctionSelector::Run() {
  const llvm::Function& source = function_.getFunction();
  const llvm::ReversePostOrderTraversal<const llvm::Function*> order(&source);
  Require(std::ranges::distance(order) == source.size());
  for (const llvm::BasicBlock& block : source) {
    for (const llvm::PHINode& phi : block.phis()) AddPhis(phi);
  }
  s_.StartBlock(s_.BlockFor(&source.getEntryBlock()));
  constexpr const char* kArguments[] = {"RDI", "RSI", "RDX"};
  for (const llvm::Argument& argument : source.args())
    s_.Set(&argument, {s_.Argument(kArguments[argument.getArgNo()])});
  for (const llvm::BasicBlock* block : order) {
    s_.StartBlock(s_.BlockFor(block));
    for (const Instruction& each : *block) {
      Select(each);
    }
  }
}

}  // namespace

bool SelectFunction(llvm::MachineFunction& function, const llvm::LoopInfo& loops) {
  try {
    FunctionSelector(function, loops).Run();
    return true;
  } catch (const Declined&) {
    return false;
  }
}

void MakeEmpty(llvm::MachineFunction& function) {
  function.reset();
  function.initTargetMachineFunctionInfo(function.getSubtarget());
  function.push_back(function.CreateMachineBasicBlock());
  MachineBuilder builder(function);
  builder.StartBlock(&function.front());
  builder.Emit("RET64", {});
}

}  // namespace hlod::cpu::select
