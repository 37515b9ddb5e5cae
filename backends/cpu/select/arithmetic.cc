// Arithmetic on floats and on vectors of integers.

#include "backends/cpu/select/selection.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/IR/PatternMatch.h"

namespace hlod::cpu::select {
namespace {

using llvm::Instruction;
using llvm::Twine;
using llvm::Value;

// How an instruction's name goes on for the type of `value`: "PSY", "SDZ" or "DZ256".
std::string FormOf(const Value* value, const Selection& s) {
  const Layout layout = s.LayoutOf(value);
  if (!IsFloat(value)) {
    Require(BitsOf(value) >= 32);  // LLVM's selector packs narrower lanes.
    return (Twine(layout.is_wide() ? "Q" : "D") + s.Size(layout.register_bytes)).str();
  }
  return (Twine(IsVector(value) ? "P" : "S") + (layout.is_wide() ? "D" : "S") +
          s.Size(IsVector(value) ? layout.register_bytes : 0))
      .str();
}

Registers Map(Registers x, llvm::function_ref<Register(Register)> emit) {
  for (Register& each : x) each = emit(each);
  return x;
}

Registers Map(const Value* a, const Value* b, Selection& s,
              llvm::function_ref<Register(Register, Register)> emit) {
  Registers result = s.Vector(a);
  const Registers right = s.Vector(b);
  for (size_t i = 0; i < result.size(); ++i) result[i] = emit(result[i], right[i]);
  return result;
}

Registers WithNumber(const Twine& operation, const Value* x, uint64_t number, Selection& s) {
  return Map(s.Vector(x), [&](Register each) {
    return s.Emit(operation + FormOf(x, s) + "ri", {each, static_cast<int>(number % BitsOf(x))});
  });
}

Registers Shift(const char* operation, const Instruction& x, Selection& s) {
  if (const llvm::APInt* amount = ConstantOf(x.getOperand(1)))
    return WithNumber(operation, x.getOperand(0), amount->getZExtValue(), s);
  return Binary(Twine(operation) + "V", x.getOperand(0), x.getOperand(1), s);
}

Registers WithSignBit(unsigned opcode, const Value* x, bool inverted, Selection& s) {
  const Layout layout = s.LayoutOf(x);
  const uint64_t sign = uint64_t{1} << (BitsOf(x) - 1);
  const Register bits =
      s.Repeated(inverted ? sign - 1 : sign, layout.lane_bytes, layout.register_bytes);
  return Map(s.Vector(x), [&](Register each) {
    return Logic(opcode, each, bits, layout.register_bytes, true, s);
  });
}

Registers Bitwise(const Instruction& x, Selection& s) {
  using namespace llvm::PatternMatch;  // NOLINT(google-build-using-namespace)
  // x << n | x >> (bits - n) => rotate(x, n)
  const Value* rotated = nullptr;
  const llvm::APInt* left = nullptr;
  const llvm::APInt* right = nullptr;
  if (s.has_avx512() && IsVector(&x) &&
      match(&x, m_c_Or(m_Shl(m_Value(rotated), m_APInt(left)),
                       m_LShr(m_Deferred(rotated), m_APInt(right)))) &&
      *left + *right == BitsOf(&x)) {
    return WithNumber("VPROL", rotated, left->getZExtValue(), s);
  }
  Require(BitsOf(&x) >= 32);
  return Map(x.getOperand(0), x.getOperand(1), s, [&](Register a, Register b) {
    return Logic(x.getOpcode(), a, b, s.LayoutOf(&x).register_bytes, !IsVector(&x), s);
  });
}

Registers Arithmetic(const Instruction& x, Selection& s) {
  const Value* a = x.getOperand(0);
  if (x.getOpcode() == Instruction::FNeg) return WithSignBit(Instruction::Xor, a, false, s);
  const Value* b = x.getOperand(1);
  switch (x.getOpcode()) {
    case Instruction::FAdd:
      return Binary("VADD", a, b, s);
    case Instruction::FSub:
      return Binary("VSUB", a, b, s);
    case Instruction::FMul:
      return Binary("VMUL", a, b, s);
    case Instruction::FDiv:
      return Binary("VDIV", a, b, s);
    case Instruction::Add:
      return Binary("VPADD", a, b, s);
    case Instruction::Sub:
      return Binary("VPSUB", a, b, s);
    case Instruction::Mul:
      if (const llvm::APInt* factor = ConstantOf(b); factor != nullptr && factor->isPowerOf2())
        return WithNumber("VPSLL", a, factor->logBase2(), s);
      return Binary("VPMULL", a, b, s);
    case Instruction::Shl:
      return Shift("VPSLL", x, s);
    case Instruction::LShr:
      return Shift("VPSRL", x, s);
    case Instruction::AShr:
      return Shift("VPSRA", x, s);
    default:
      Require(x.isBitwiseLogicOp());
      return Bitwise(x, s);
  }
}

// Negations of the operands choose among the four fused instructions.
Registers MultiplyAdd(const Instruction& x, Selection& s) {
  Registers operands[3];
  bool negated[3] = {};
  for (unsigned i = 0; i < 3; ++i) {
    const auto* negation = llvm::dyn_cast<llvm::UnaryOperator>(x.getOperand(i));
    negated[i] = negation != nullptr;
    operands[i] = s.Vector(negated[i] ? negation->getOperand(0) : x.getOperand(i));
  }
  const std::string name = (Twine(negated[0] != negated[1] ? "VFNM" : "VFM") +
                            (negated[2] ? "SUB213" : "ADD213") + FormOf(&x, s) + "r")
                               .str();
  Registers result;
  for (size_t i = 0; i < operands[0].size(); ++i)
    result.push_back(s.Emit(name, {operands[0][i], operands[1][i], operands[2][i]}));
  return result;
}

// A scalar instruction takes the other lanes from a first operand. Its own input adds no wait.
Registers Round(const Value* x, int direction, Selection& s) {
  constexpr int kQuietly = 8;
  const std::string name =
      s.has_avx512() ? "VRNDSCALE" + FormOf(x, s) + "rri" : "VROUND" + FormOf(x, s) + "ri";
  return Map(s.Vector(x), [&](Register each) {
    return IsVector(x) ? s.Emit(name, {each, direction | kQuietly})
                       : s.Emit(name, {each, each, direction | kQuietly});
  });
}

Registers Intrinsic(const llvm::IntrinsicInst& x, Selection& s) {
  const Value* a = x.getOperand(0);
  switch (x.getIntrinsicID()) {
    case llvm::Intrinsic::fmuladd:
      return MultiplyAdd(x, s);
    case llvm::Intrinsic::fabs:
      return WithSignBit(Instruction::And, a, true, s);
    case llvm::Intrinsic::sqrt:
      return Map(s.Vector(a), [&](Register each) {
        const std::string name = "VSQRT" + FormOf(a, s) + "r";
        return IsVector(a) ? s.Emit(name, {each}) : s.Emit(name, {each, each});
      });
    case llvm::Intrinsic::roundeven:
      return Round(a, 0, s);
    case llvm::Intrinsic::floor:
      return Round(a, 1, s);
    case llvm::Intrinsic::ceil:
      return Round(a, 2, s);
    case llvm::Intrinsic::trunc:
      return Round(a, 3, s);
    case llvm::Intrinsic::x86_avx2_permps:
    case llvm::Intrinsic::x86_avx512_permvar_sf_512:
      return {
          s.Emit("VPERM" + FormOf(a, s) + "rr", {s.Vector(x.getOperand(1))[0], s.Vector(a)[0]})};
    default:
      Require(x.getIntrinsicID() == llvm::Intrinsic::abs);
      return Map(s.Vector(a),
                 [&](Register each) { return s.Emit("VPABS" + FormOf(a, s) + "rr", {each}); });
  }
}

}  // namespace

Registers Binary(const Twine& operation, const Value* a, const Value* b, Selection& s) {
  const std::string name = (operation + FormOf(a, s) + "rr").str();
  return Map(a, b, s, [&](Register left, Register right) { return s.Emit(name, {left, right}); });
}

Register Logic(unsigned opcode, Register a, Register b, int bytes, bool is_float, Selection& s) {
  const char* operation = opcode == Instruction::And  ? "AND"
                          : opcode == Instruction::Or ? "OR"
                                                      : "XOR";
  const char* type = is_float ? "PS" : s.has_avx512() ? "D" : "";
  return s.Emit(Twine(is_float ? "V" : "VP") + operation + type + s.Size(bytes) + "rr", {a, b});
}

void SelectArithmetic(const Instruction& x, Selection& s) { s.Set(&x, Arithmetic(x, s)); }

void SelectIntrinsic(const llvm::IntrinsicInst& x, Selection& s) { s.Set(&x, Intrinsic(x, s)); }

}  // namespace hlod::cpu::select
