// What PTX's arithmetic does, as NVIDIA's reference for the instruction set gives it.

#include <algorithm>
#include <bit>
#include <cmath>
#include <string>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "backends/cuda/simulator/ptx_module.h"
#include "compiler/hlo/float_format.h"

namespace hlod::cuda::simulator {
namespace {

using Compute = PtxInstruction::Compute;
using Table = absl::flat_hash_map<std::string_view, Compute>;

// One lane's sources. The first two are also given extended by the instruction's type.
struct In {
  const PtxInstruction& instruction;
  uint64_t raw_a, raw_b, c, d;

  PtxType type() const { return instruction.type; }
  bool is_signed() const { return type().kind == 's'; }
  uint64_t a() const { return type().Extend(raw_a); }
  uint64_t b() const { return type().Extend(raw_b); }
  int64_t signed_a() const { return static_cast<int64_t>(a()); }
  int64_t signed_b() const { return static_cast<int64_t>(b()); }
  bool is_less() const { return is_signed() ? signed_a() < signed_b() : a() < b(); }
};

template <auto kFunction>
void Each(const PtxInstruction& instruction, Register* registers, LaneMask mask) {
  const auto& at = instruction.operands;
  auto run = [&](int lane) {
    registers[at[0]][lane] =
        kFunction(In{instruction, registers[at[1]][lane], registers[at[2]][lane],
                     registers[at[3]][lane], registers[at[4]][lane]});
  };
  if (mask == ~LaneMask{0}) {
    for (int lane = 0; lane < kLanes; ++lane) run(lane);
  } else {
    for (; mask != 0; mask &= mask - 1) run(std::countr_zero(mask));
  }
}

float AsFloat(uint64_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }
double AsDouble(uint64_t bits) { return std::bit_cast<double>(bits); }
uint64_t BitsOf(float x) { return std::bit_cast<uint32_t>(x); }
uint64_t BitsOf(double x) { return std::bit_cast<uint64_t>(x); }

double ValueOf(uint64_t bits, int width) {
  if (width == 16) return DecodeFloat(ElementType::kF16, bits);
  return width == 32 ? AsFloat(bits) : AsDouble(bits);
}

// An f32 or f16 operation gives one NaN, whatever it was given.
uint64_t Canonical(double x, int width) {
  if (width == 64) return BitsOf(x);
  if (std::isnan(x)) return (uint64_t{1} << (width - 1)) - 1;
  return width == 32 ? BitsOf(static_cast<float>(x)) : EncodeFloat(ElementType::kF16, x);
}

template <auto kFunction>
uint64_t Real(In x) {
  if (x.type().bits == 64)
    return BitsOf(kFunction(AsDouble(x.raw_a), AsDouble(x.raw_b), AsDouble(x.c)));
  return Canonical(kFunction(AsFloat(x.raw_a), AsFloat(x.raw_b), AsFloat(x.c)), 32);
}

uint64_t SignBit(In x) { return uint64_t{1} << (x.type().bits - 1); }

// -0 is less than +0.
template <bool kLeast>
constexpr auto kExtreme = [](auto a, auto b, auto) {
  if (a == b) return std::signbit(a) == kLeast ? a : b;
  return kLeast ? std::fmin(a, b) : std::fmax(a, b);
};

template <bool kLeast>
constexpr auto kExtremeOrNan = [](auto a, auto b, auto c) {
  return std::isunordered(a, b) ? a + b : kExtreme<kLeast>(a, b, c);
};

// Hardware is within 1 ULP, and so is this, which errs on purpose.
uint64_t RoughReciprocal(In x) {
  const float exact = 1 / AsFloat(x.raw_a);
  return Canonical(exact, 32) ^ (std::isnormal(exact) ? x.raw_a & 1 : 0);
}

uint64_t PairOfBf16(In x) {
  const auto rounded = [](float a) {
    return std::isnan(a) ? 0x7fff : EncodeFloat(ElementType::kBF16, a);
  };
  return rounded(AsFloat(x.raw_a)) << 16 | rounded(AsFloat(x.raw_b));
}

uint64_t HighProduct(In x) {
  if (x.is_signed()) return static_cast<__int128>(x.signed_a()) * x.signed_b() >> x.type().bits;
  return static_cast<unsigned __int128>(x.a()) * x.b() >> x.type().bits;
}

// Dividing by zero does not trap, and gives some value.
uint64_t Quotient(In x) {
  if (x.b() == 0) return ~uint64_t{0};
  if (!x.is_signed()) return x.a() / x.b();
  return x.signed_b() == -1 ? -x.a() : x.signed_a() / x.signed_b();
}

uint64_t ShiftRight(In x) {
  const auto by = static_cast<uint32_t>(x.raw_b);
  if (x.is_signed()) return x.signed_a() >> std::min(by, 63U);
  return by < 64 ? x.a() >> by : 0;
}

uint64_t Joined(In x) { return x.b() << 32 | x.a(); }

uint64_t ExtractField(In x) {
  const int start = std::min<int>(x.raw_b & 0xff, x.type().bits);
  const int length = static_cast<int>(x.c & 0xff);
  if (length == 0) return 0;
  const uint64_t shifted = ShiftRight({x.instruction, x.raw_a, static_cast<uint64_t>(start)});
  return PtxType{x.type().kind, std::min(length, 64)}.Extend(shifted);
}

uint64_t InsertField(In x) {
  const uint64_t start = x.c & 0xff;
  const uint64_t length = x.d & 0xff;
  if (start >= 64) return x.b();
  const uint64_t field = (length >= 64 ? ~uint64_t{0} : (uint64_t{1} << length) - 1) << start;
  return (x.b() & ~field) | (x.a() << start & field);
}

// A selector's top bit spreads its byte's sign.
uint64_t Permute(In x) {
  uint64_t result = 0;
  for (int byte = 0; byte < 4; ++byte) {
    const uint64_t selector = x.c >> 4 * byte;
    const uint64_t picked = Joined(x) >> 8 * (selector & 7) & 0xff;
    result |= ((selector & 8) != 0 ? (picked >> 7) * 0xff : picked) << 8 * byte;
  }
  return result;
}

enum Outcome : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

uint64_t CompareIntegers(In x) {
  if (x.a() == x.b()) return (x.instruction.variant & kEqual) != 0;
  return (x.instruction.variant & (x.is_less() ? kLess : kGreater)) != 0;
}

uint64_t CompareReals(In x) {
  const double a = ValueOf(x.raw_a, x.type().bits);
  const double b = ValueOf(x.raw_b, x.type().bits);
  const int outcome = (a < b ? kLess : 0) | (a == b ? kEqual : 0) | (a > b ? kGreater : 0) |
                      (std::isunordered(a, b) ? kUnordered : 0);
  return (x.instruction.variant & outcome) != 0;
}

enum Rounding : uint8_t { kNone, kToEven, kToZero, kDown, kUp };

// To an integer, a value saturates, and NaN gives 0, or the lowest signed number at 64 bits.
uint64_t ConvertReal(In x) {
  double value = ValueOf(x.raw_a, x.instruction.source_type.bits);
  if (x.instruction.variant == kToEven) value = std::nearbyint(value);
  if (x.instruction.variant == kToZero) value = std::trunc(value);
  if (x.instruction.variant == kDown) value = std::floor(value);
  if (x.instruction.variant == kUp) value = std::ceil(value);
  if (x.type().kind == 'f') return Canonical(value, x.type().bits);
  if (std::isnan(value))
    return x.type().bits == 64 || x.instruction.source_type.bits == 64 ? x.type().Extend(SignBit(x))
                                                                       : 0;
  const __int128 limit = __int128{1} << (x.type().bits - (x.is_signed() ? 1 : 0));
  return std::clamp<__int128>(static_cast<__int128>(std::clamp(value, -0x1p70, 0x1p70)),
                              x.is_signed() ? -limit : 0, limit - 1);
}

uint64_t ConvertInteger(In x) {
  const uint64_t value = x.instruction.source_type.Extend(x.raw_a);
  if (x.type().kind != 'f') return x.type().Extend(value);
  auto round = [&](auto integer) {
    return x.type().bits == 32 ? BitsOf(static_cast<float>(integer))
                               : Canonical(static_cast<double>(integer), x.type().bits);
  };
  return x.instruction.source_type.kind == 's' ? round(static_cast<int64_t>(value)) : round(value);
}

// Between a register and the equal parts of it, the lowest first.
template <bool kPacks>
void Regroup(const PtxInstruction& instruction, Register* registers, LaneMask mask) {
  const int parts = instruction.variant - 1;
  const PtxType part = {'u', instruction.type.bits / parts};
  for (; mask != 0; mask &= mask - 1) {
    const int lane = std::countr_zero(mask);
    auto operand = [&](int i) -> uint64_t& { return registers[instruction.operands[i]][lane]; };
    uint64_t whole = kPacks ? 0 : operand(parts);
    for (int i = 0; i < parts; ++i) {
      if (kPacks) whole |= part.Extend(operand(i + 1)) << i * part.bits;
      if (!kPacks) operand(i) = whole >> i * part.bits;
    }
    if (kPacks) operand(0) = whole;
  }
}

const Table& IntegerOperations() {
  static const absl::NoDestructor<Table> kTable(Table{
      {"add", Each<[](In x) { return x.raw_a + x.raw_b; }>},
      {"sub", Each<[](In x) { return x.raw_a - x.raw_b; }>},
      {"mul.lo", Each<[](In x) { return x.raw_a * x.raw_b; }>},
      {"mul.wide", Each<[](In x) { return x.a() * x.b(); }>},
      {"mul.hi", Each<HighProduct>},
      {"mad.lo", Each<[](In x) { return x.raw_a * x.raw_b + x.c; }>},
      {"mad.wide", Each<[](In x) { return x.a() * x.b() + x.c; }>},
      {"div", Each<Quotient>},
      {"rem", Each<[](In x) { return x.a() - Quotient(x) * x.b(); }>},
      {"neg", Each<[](In x) { return -x.raw_a; }>},
      {"abs", Each<[](In x) { return x.signed_a() < 0 ? -x.a() : x.a(); }>},
      {"min", Each<[](In x) { return x.is_less() ? x.a() : x.b(); }>},
      {"max", Each<[](In x) { return x.is_less() ? x.b() : x.a(); }>},
      {"min.relu", Each<[](In x) -> uint64_t {
         return std::max<int64_t>(std::min(x.signed_a(), x.signed_b()), 0);
       }>},
      {"max.relu",
       Each<[](In x) -> uint64_t { return std::max<int64_t>({x.signed_a(), x.signed_b(), 0}); }>},
      {"and", Each<[](In x) { return x.raw_a & x.raw_b; }>},
      {"or", Each<[](In x) { return x.raw_a | x.raw_b; }>},
      {"xor", Each<[](In x) { return x.raw_a ^ x.raw_b; }>},
      {"not", Each<[](In x) { return ~x.raw_a; }>},
      {"shl", Each<[](In x) {
         return static_cast<uint32_t>(x.raw_b) < 64 ? x.raw_a << (x.raw_b & 63) : 0;
       }>},
      {"shr", Each<ShiftRight>},
      {"shf.l.wrap", Each<[](In x) { return Joined(x) << (x.c & 31) >> 32; }>},
      {"shf.r.wrap", Each<[](In x) { return Joined(x) >> (x.c & 31); }>},
      {"shf.l.clamp", Each<[](In x) { return Joined(x) << std::min<uint32_t>(x.c, 32) >> 32; }>},
      {"shf.r.clamp", Each<[](In x) { return Joined(x) >> std::min<uint32_t>(x.c, 32); }>},
      {"bfe", Each<ExtractField>},
      {"bfi", Each<InsertField>},
      {"prmt", Each<Permute>},
      {"popc", Each<[](In x) -> uint64_t { return std::popcount(x.a()); }>},
      {"clz", Each<[](In x) -> uint64_t { return x.type().bits - std::bit_width(x.a()); }>},
      {"pack", Regroup<true>},
      {"unpack", Regroup<false>},
  });
  return *kTable;
}

// An add or a multiply that names no rounding is left out: the driver would be free to fuse it.
const Table& RealOperations() {
  static const absl::NoDestructor<Table> kTable(Table{
      {"add.rn", Each<Real<[](auto a, auto b, auto) { return a + b; }>>},
      {"sub.rn", Each<Real<[](auto a, auto b, auto) { return a - b; }>>},
      {"mul.rn", Each<Real<[](auto a, auto b, auto) { return a * b; }>>},
      {"div.rn", Each<Real<[](auto a, auto b, auto) { return a / b; }>>},
      {"fma.rn", Each<Real<[](auto a, auto b, auto c) { return std::fma(a, b, c); }>>},
      {"rcp.rn", Each<Real<[](auto a, auto, auto) { return 1 / a; }>>},
      {"sqrt.rn", Each<Real<[](auto a, auto, auto) { return std::sqrt(a); }>>},
      {"min", Each<Real<kExtreme<true>>>},
      {"max", Each<Real<kExtreme<false>>>},
      {"min.NaN", Each<Real<kExtremeOrNan<true>>>},
      {"max.NaN", Each<Real<kExtremeOrNan<false>>>},
      {"rcp.approx.ftz", Each<RoughReciprocal>},
      {"cvt.rn.bf16x2", Each<PairOfBf16>},
      // The sign and the payload of a NaN are unspecified after these two.
      {"neg", Each<Real<[](auto a, auto, auto) { return -a; }>>},
      {"abs", Each<Real<[](auto a, auto, auto) { return std::abs(a); }>>},
      {"copysign", Each<[](In x) { return (x.raw_a & SignBit(x)) | (x.raw_b & ~SignBit(x)); }>},
  });
  return *kTable;
}

PtxInstruction::Combine AtomicNamed(std::string_view name, PtxType type) {
  using U = uint64_t;
  if (name == "add" && type.kind == 'f') {
    return [](PtxType t, U a, U b, U) {
      if (t.bits == 64) return BitsOf(AsDouble(a) + AsDouble(b));
      auto flushed = [](float x) {
        return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x;
      };
      return Canonical(flushed(flushed(AsFloat(a)) + flushed(AsFloat(b))), 32);
    };
  }
  static constexpr auto kIsLess = [](PtxType t, U a, U b) {
    return t.kind == 's' ? static_cast<int64_t>(t.Extend(a)) < static_cast<int64_t>(t.Extend(b))
                         : t.Extend(a) < t.Extend(b);
  };
  if (name == "add") return [](PtxType, U a, U b, U) { return a + b; };
  if (name == "and") return [](PtxType, U a, U b, U) { return a & b; };
  if (name == "or") return [](PtxType, U a, U b, U) { return a | b; };
  if (name == "xor") return [](PtxType, U a, U b, U) { return a ^ b; };
  if (name == "min") return [](PtxType t, U a, U b, U) { return kIsLess(t, a, b) ? a : b; };
  if (name == "max") return [](PtxType t, U a, U b, U) { return kIsLess(t, a, b) ? b : a; };
  if (name == "exch") return [](PtxType, U, U b, U) { return b; };
  if (name == "cas")
    return [](PtxType t, U a, U b, U c) { return t.Extend(a) == t.Extend(b) ? c : a; };
  return nullptr;
}

// Sets the variant to the value that goes with `name`.
bool ChooseVariant(std::initializer_list<std::pair<std::string_view, int>> choices,
                   std::string_view name, PtxInstruction& instruction) {
  const auto* found = std::ranges::find(choices, name, &std::pair<std::string_view, int>::first);
  if (found != choices.end()) instruction.variant = found->second;
  return found != choices.end();
}

bool ChooseComparison(std::string_view name, PtxInstruction& instruction) {
  instruction.compute = instruction.type.kind == 'f' ? Each<CompareReals> : Each<CompareIntegers>;
  const bool or_unordered = name.size() == 3 && name.ends_with('u');
  const bool known = ChooseVariant({{"eq", kEqual},
                                    {"ne", kLess | kGreater},
                                    {"lt", kLess},
                                    {"le", kLess | kEqual},
                                    {"gt", kGreater},
                                    {"ge", kGreater | kEqual},
                                    {"num", kLess | kEqual | kGreater},
                                    {"nan", kUnordered}},
                                   or_unordered ? name.substr(0, 2) : name, instruction);
  if (or_unordered) instruction.variant |= kUnordered;
  return known;
}

}  // namespace

bool ChooseOperation(absl::Span<const std::string_view> name, PtxInstruction& instruction) {
  const std::string modifiers = absl::StrJoin(name.subspan(1), ".");
  if (name[0] == "atom") {
    instruction.combine = AtomicNamed(name.back(), instruction.type);
    return instruction.combine != nullptr;
  }
  if (name[0] == "setp") return ChooseComparison(modifiers, instruction);
  if (name[0] == "cvt" && name.back() != "bf16x2") {
    instruction.compute =
        instruction.source_type.kind == 'f' ? Each<ConvertReal> : Each<ConvertInteger>;
    return ChooseVariant({{"", kNone},
                          {"rn", kNone},
                          {"rni", kToEven},
                          {"rzi", kToZero},
                          {"rmi", kDown},
                          {"rpi", kUp}},
                         modifiers, instruction);
  }
  if (name.size() == 1 && (name[0] == "mov" || name[0] == "selp")) {
    instruction.compute = name[0] == "mov"
                              ? Each<[](In x) { return x.raw_a; }>
                              : Each<[](In x) { return (x.c & 1) != 0 ? x.raw_a : x.raw_b; }>;
    return true;
  }
  const bool is_real = instruction.type.kind == 'f';
  const Table& table = is_real ? RealOperations() : IntegerOperations();
  const auto found = table.find(absl::StrJoin(name, "."));
  if (found == table.end() || (is_real && instruction.type.bits < 32)) return false;
  instruction.compute = found->second;
  return true;
}

}  // namespace hlod::cuda::simulator
