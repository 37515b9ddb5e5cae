// The registers that hold each value of the function being selected, and the rules that fill them.

#ifndef HLOD_BACKENDS_CPU_SELECT_SELECTION_H_
#define HLOD_BACKENDS_CPU_SELECT_SELECTION_H_

#include "backends/cpu/select/vector_builder.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/IntrinsicInst.h"

namespace hlod::cpu::select {

// An integer's bits beyond its width are unspecified, and a scalar may be in a register of any
// bank.
class Selection : public VectorBuilder {
 public:
  using VectorBuilder::LayoutOf;
  using VectorBuilder::VectorBuilder;

  // Declines types other than f32, f64, pointers and integers of up to 64 bits.
  Layout LayoutOf(const llvm::Value* value) const;

  // For any value but a vector of i1.
  void Set(const llvm::Value* value, Registers registers) { values_[value] = std::move(registers); }
  Registers Vector(const llvm::Value* value);
  Register Scalar(const llvm::Value* value);  // A constant integer comes in a general register.
  bool IsInVectorRegister(const llvm::Value* value) const;

  // For i1 and its vectors, as masks for lanes of `lane_bytes`.
  void SetMask(const llvm::Value* value, int lane_bytes, Registers registers);
  Registers MaskOf(const llvm::Value* value, int lane_bytes);
  using VectorBuilder::Mask;

  // The size of lane that a value has a mask for already, or else 0.
  int MaskBytesOf(const llvm::Value* value) const;

  void SetSlot(const llvm::AllocaInst* memory, int number) { slots_[memory] = number; }
  Address AddressOf(const llvm::Value* pointer, int bytes);

  // The 16-byte chunks of a vector that is being built lane by lane.
  llvm::DenseMap<const llvm::Value*, Registers> unfinished;

 private:
  // Makes another form of a value where the value is made, so that all its users can share that.
  void AtDefinition(const llvm::Value* value, llvm::function_ref<void()> emit);

  Registers ConstantVector(const llvm::Constant& constant);
  Registers ConstantMask(const llvm::Constant& constant, const Layout& layout);
  Registers ResizedMask(const Registers& mask, const Layout& layout);
  Registers MaskOfScalar(const llvm::Value* value, const Layout& layout);

  llvm::DenseMap<const llvm::Value*, Registers> values_;
  llvm::DenseMap<std::pair<const llvm::Value*, int>, Registers> masks_;
  llvm::DenseMap<const llvm::Value*, int> slots_;
};

int LanesOf(const llvm::Value* value);
inline unsigned BitsOf(const llvm::Value* value) { return value->getType()->getScalarSizeInBits(); }
inline bool IsVector(const llvm::Value* value) { return value->getType()->isVectorTy(); }
inline bool IsFloat(const llvm::Value* value) { return value->getType()->isFPOrFPVectorTy(); }

// The value of a constant integer, or of each lane of a vector that repeats one.
const llvm::APInt* ConstantOf(const llvm::Value* value);

// scalars.cc: integers in general registers.
void SelectScalarArithmetic(const llvm::BinaryOperator& x, Selection& s);
void SelectScalarComparison(const llvm::ICmpInst& x, Selection& s);
void SelectScalarChoice(const llvm::SelectInst& x, Selection& s);
void SelectScalarIntrinsic(const llvm::IntrinsicInst& x, Selection& s);
Register Extended(const llvm::Value* value, bool is_signed, unsigned bits, Selection& s);
int SetFlags(const llvm::Value* condition, Selection& s);  // Returns the code under which it holds.

// arithmetic.cc: floats, and vectors of integers.
void SelectArithmetic(const llvm::Instruction& x, Selection& s);
void SelectIntrinsic(const llvm::IntrinsicInst& x, Selection& s);
Registers Binary(const llvm::Twine& operation, const llvm::Value* a, const llvm::Value* b,
                 Selection& s);
Register Logic(unsigned opcode, Register a, Register b, int bytes, bool is_float, Selection& s);

// divisions.cc
void SelectDivision(const llvm::BinaryOperator& x, Selection& s);

// masks.cc
void SelectComparison(const llvm::CmpInst& x, Selection& s);
void SelectMaskLogic(unsigned opcode, const llvm::Instruction& x, Selection& s);
void SelectChoice(const llvm::SelectInst& x, Selection& s);
Register MaskLogic(unsigned opcode, Register a, Register b, const Layout& layout, Selection& s);

// casts.cc
void SelectCast(const llvm::CastInst& x, Selection& s);
Registers ExtendedLanes(const llvm::Value* value, bool is_signed, Selection& s);  // To 32 bits.

// lanes.cc
void SelectShuffle(const llvm::ShuffleVectorInst& x, Selection& s);
void SelectInsert(const llvm::InsertElementInst& x, Selection& s);
void SelectExtract(const llvm::ExtractElementInst& x, Selection& s);

// The one user of a scalar, if that only repeats it in all lanes of a vector.
const llvm::ShuffleVectorInst* SoleSplatOf(const llvm::Value* scalar);

// Whether the insertion that follows a load does the loading too.
bool IsLoadedByInsert(const llvm::Value* scalar);

// Stores a lane straight from its vector, if `scalar` is one and an instruction can.
bool StoreLane(const llvm::Value* scalar, const Address& at, Selection& s);

// memory.cc
void SelectLoad(const llvm::LoadInst& x, Selection& s);
void SelectMaskedLoad(const llvm::IntrinsicInst& x, Selection& s);
void SelectStore(const llvm::StoreInst& x, Selection& s);
void SelectPrefetch(const llvm::IntrinsicInst& x, Selection& s);

// Whether a load of narrow lanes extends their signs. Any other fills them up with zeros.
bool IsLoadedWithSigns(const llvm::Value* vector);

}  // namespace hlod::cpu::select

#endif  // HLOD_BACKENDS_CPU_SELECT_SELECTION_H_
