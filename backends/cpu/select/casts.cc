// Conversions, and new types for the same bits.

#include "backends/cpu/select/selection.h"
#include "llvm/IR/ConstantFold.h"

namespace hlod::cpu::select {
namespace {

using llvm::CastInst;
using llvm::Instruction;
using llvm::Twine;
using llvm::Value;

bool IsSigned(const CastInst& x) {
  return x.getOpcode() == Instruction::SExt || x.getOpcode() == Instruction::SIToFP ||
         x.getOpcode() == Instruction::FPToSI;
}

// One bit for each lane.
Register BitsOfMasks(const Value* mask, Selection& s) {
  const Layout layout = s.LayoutOf(LanesOf(mask), std::max(s.MaskBytesOf(mask), 4));
  Require(layout.lanes <= 64);
  const std::string name = s.has_avx512() ? "KMOVWrk"
                                          : (Twine(layout.is_wide() ? "VMOVMSKPD" : "VMOVMSKPS") +
                                             s.Size(layout.register_bytes) + "rr")
                                                .str();
  const Registers pieces = s.MaskOf(mask, layout.lane_bytes);
  Register bits = s.Emit(name, {pieces.back()});
  for (int i = layout.count - 2; i >= 0; --i) {
    const Register own =
        s.Emit("AND64ri32", {s.Emit(name, {pieces[i]}), (1 << layout.register_lanes()) - 1});
    bits = s.Emit("OR64rr", {s.Emit("SHL64ri", {bits, layout.register_lanes()}), own});
  }
  return bits;
}

Registers Bitcast(const CastInst& x, Selection& s) {
  const Value* from = x.getOperand(0);
  if (IsVector(from) && BitsOf(from) == 1) {
    Require(!IsVector(&x));
    return {BitsOfMasks(from, s)};
  }
  for (const Value* side : {from, static_cast<const Value*>(&x)})
    Require(s.LayoutOf(side).lane_bytes * 8 == BitsOf(side));
  return s.Vector(from);
}

// A conversion of i1 chooses between two constants.
Registers FromMask(const CastInst& x, Selection& s) {
  const Layout layout = s.LayoutOf(&x);
  const Registers one = s.Vector(llvm::ConstantFoldCastInstruction(
      x.getOpcode(), llvm::ConstantInt::getTrue(x.getSrcTy()), x.getType()));
  Registers result = s.MaskOf(x.getOperand(0), layout.lane_bytes);
  for (int i = 0; i < layout.count; ++i) {
    result[i] = s.has_avx512()
                    ? s.Blend(result[i], one[i], s.Repeated(0, 4, layout.register_bytes), layout)
                    : MaskLogic(Instruction::And, result[i], one[i], layout, s);
  }
  return result;
}

Register ScalarCast(const CastInst& x, Selection& s) {
  const Value* from = x.getOperand(0);
  const bool is_wide = s.LayoutOf(IsFloat(from) ? from : &x).is_wide();
  const llvm::StringRef real = is_wide ? "SD" : "SS";
  // Whatever is narrower than 64 bits fits a signed integer of 64.
  auto integer = [&](const Value* side) {
    return IsSigned(x) || BitsOf(side) < 64 ? "SI64" : "USI64";
  };
  switch (x.getOpcode()) {
    case Instruction::Trunc:
      return s.Scalar(from);
    case Instruction::ZExt:
    case Instruction::SExt:
      return Extended(from, IsSigned(x), is_wide ? 64 : 32, s);
    case Instruction::FPExt:
    case Instruction::FPTrunc:
      return s.Emit("VCVT" + real + (is_wide ? "2SS" : "2SD") + s.Size() + "rr",
                    {s.Scalar(from), s.Scalar(from)});
    case Instruction::SIToFP:
    case Instruction::UIToFP:
      return s.Emit(Twine("VCVT") + integer(from) + "2" + real + s.Size() + "rr",
                    {s.Repeated(0, 4, 16), Extended(from, IsSigned(x), 64, s)});
    default:
      Require(x.getOpcode() == Instruction::FPToSI || x.getOpcode() == Instruction::FPToUI);
      return s.Emit("VCVTT" + real + "2" + integer(&x) + s.Size() + "rr", {s.Scalar(from)});
  }
}

// As the names of conversions spell it. Whatever is narrower than 32 bits fits a signed integer.
std::string LaneName(const Value* side, bool is_signed) {
  if (IsFloat(side)) return BitsOf(side) == 64 ? "PD" : "PS";
  return std::string(is_signed || BitsOf(side) < 32 ? "" : "U") +
         (BitsOf(side) == 64 ? "QQ" : "DQ");
}

Registers VectorCast(const CastInst& x, Selection& s) {
  const Value* from = x.getOperand(0);
  const Layout before = s.LayoutOf(from);
  const Layout after = s.LayoutOf(&x);
  if (x.getOpcode() == Instruction::Trunc)
    return before.is_wide() ? s.Narrowed(s.Vector(from), after.lanes) : s.Vector(from);
  Registers lanes = ExtendedLanes(from, IsSigned(x), s);
  if (x.isIntegerCast())
    return after.is_wide() ? s.Widen(IsSigned(x) ? "VPMOVSXDQ" : "VPMOVZXDQ", lanes, after.lanes)
                           : lanes;

  const std::string operation = (IsFloat(&x) ? "VCVT" : "VCVTT") + LaneName(from, IsSigned(x)) +
                                "2" + LaneName(&x, IsSigned(x));
  if (before.lane_bytes < after.lane_bytes) return s.Widen(operation, lanes, after.lanes);
  if (before.lane_bytes > after.lane_bytes) return s.Narrow(operation, lanes, after.lanes);
  for (Register& each : lanes)
    each = s.Emit(operation + s.Size(after.register_bytes) + "rr", {each});
  return lanes;
}

}  // namespace

Registers ExtendedLanes(const Value* value, bool is_signed, Selection& s) {
  Registers lanes = s.Vector(value);
  const int spare = 32 - static_cast<int>(BitsOf(value));
  const bool is_zero_extended = llvm::isa<llvm::LoadInst, llvm::Constant>(value);
  if (spare <= 0 || (is_signed ? IsLoadedWithSigns(value) : is_zero_extended)) return lanes;
  const char* size = s.Size(s.LayoutOf(value).register_bytes);
  for (Register& each : lanes) {
    each = s.Emit(Twine("VPSLLD") + size + "ri", {each, spare});
    each = s.Emit(Twine(is_signed ? "VPSRAD" : "VPSRLD") + size + "ri", {each, spare});
  }
  return lanes;
}

void SelectCast(const CastInst& x, Selection& s) {
  const Value* from = x.getOperand(0);
  s.LayoutOf(&x);
  if (x.getOpcode() == Instruction::BitCast) return s.Set(&x, Bitcast(x, s));
  if (BitsOf(from) == 1 && (IsVector(from) || IsFloat(&x))) return s.Set(&x, FromMask(x, s));
  s.LayoutOf(from);
  s.Set(&x, IsVector(&x) ? VectorCast(x, s) : Registers{ScalarCast(x, s)});
}

}  // namespace hlod::cpu::select
