// Measures each math function's greatest error on the cpu target, over every instruction set that
// this machine runs, against the C library's long double. Prints a table, and fails above 4 ULP.

#include <algorithm>
#include <cmath>
#include <iostream>
#include <numbers>
#include <random>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_format.h"
#include "compiler/hlo/float_format.h"
#include "compiler/rewrite/builder.h"
#include "tests/harness/targets.h"

ABSL_FLAG(int64_t, samples, 1 << 16, "Inputs for each function of f32 and of f64.");

namespace hlod {
namespace {

using enum Opcode;
using Wide = long double;

constexpr double kAllowedUlps = 4;

struct Function {
  Opcode opcode;
  Wide (*reference)(Wide, Wide);
};

template <Wide (*kFunction)(Wide)>
Wide OfFirst(Wide x, Wide /*unused*/) {
  return kFunction(x);
}

constexpr Function kFunctions[] = {
    {kAcos, OfFirst<acosl>},
    {kAcosh, OfFirst<acoshl>},
    {kAsin, OfFirst<asinl>},
    {kAsinh, OfFirst<asinhl>},
    {kAtan2, atan2l},
    {kAtanh, OfFirst<atanhl>},
    {kCbrt, OfFirst<cbrtl>},
    {kCosh, OfFirst<coshl>},
    {kCosine, OfFirst<cosl>},
    {kDivide, [](Wide x, Wide y) { return x / y; }},
    {kErf, OfFirst<erfl>},
    {kExp2, OfFirst<exp2l>},
    {kExponential, OfFirst<expl>},
    {kExponentialMinusOne, OfFirst<expm1l>},
    {kLog, OfFirst<logl>},
    {kLog2, OfFirst<log2l>},
    {kLogPlusOne, OfFirst<log1pl>},
    {kLogistic, [](Wide x, Wide) { return 1 / (1 + expl(-x)); }},
    {kPower, powl},
    {kRemainder, fmodl},
    {kRsqrt, [](Wide x, Wide) { return 1 / sqrtl(x); }},
    {kSine, OfFirst<sinl>},
    {kSinh, OfFirst<sinhl>},
    {kSqrt, OfFirst<sqrtl>},
    {kTan, OfFirst<tanl>},
    {kTanh, OfFirst<tanhl>},
};

double SmallestNormal(ElementType type) { return std::ldexp(1.0, 1 - InfoOf(type).exponent_bias); }

// Every pair of special values, then a mix of any bits and the places where functions are hard.
// A 16-bit type's first operand also takes every value. Subnormals may be flushed, so there are
// none.
Literal DrawInputs(ElementType type, int operand) {
  const double specials[] = {0.0,
                             -0.0,
                             1,
                             -1,
                             0.5,
                             -0.5,
                             2,
                             -2,
                             3,
                             -3,
                             NAN,
                             INFINITY,
                             -INFINITY,
                             LargestFinite(type),
                             -LargestFinite(type),
                             SmallestNormal(type),
                             -SmallestNormal(type),
                             826882.8943881015};  // Within 2^-50 of a multiple of pi.
  constexpr int64_t kSpecials = std::size(specials);
  const bool is_narrow = BitWidth(type) == 16;
  const int64_t count =
      kSpecials * kSpecials + (is_narrow ? 1 << 16 : absl::GetFlag(FLAGS_samples));
  std::mt19937_64 random(operand);
  auto uniform = [&] { return static_cast<double>(static_cast<int64_t>(random())) * 0x1p-63; };
  auto scaled = [&](int low, int high) {
    return std::ldexp(uniform(), low + static_cast<int>(random() % (high - low)));
  };
  Literal inputs(Shape(type, {count}));
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t kind = random() % 8;
    if (i < kSpecials * kSpecials) {
      inputs.SetDouble(i, specials[operand == 0 ? i / kSpecials : i % kSpecials]);
    } else if (is_narrow && operand == 0) {
      inputs.SetBits(i, LowBits(i, 16));
    } else if (kind < 2) {
      inputs.SetBits(i, LowBits(random(), BitWidth(type)));
    } else if (kind == 2) {
      inputs.SetDouble(i, std::copysign(1 + scaled(-InfoOf(type).mantissa_bits, 0), uniform()));
    } else if (kind == 3) {
      inputs.SetDouble(i,
                       std::round(scaled(2, 30)) * (random() % 2 == 0 ? 1 : std::numbers::pi / 2));
    } else {
      inputs.SetDouble(i, kind == 4 ? scaled(-30, 30) : scaled(0, kind == 5 ? 11 : 4));
    }
    if (std::abs(inputs.GetDouble(i)) < SmallestNormal(type) && inputs.GetDouble(i) != 0) {
      inputs.SetDouble(i, 0);
    }
  }
  return inputs;
}

double UlpsApart(ElementType type, double actual, Wide exact) {
  if (std::isnan(exact) || std::isnan(actual))
    return std::isnan(exact) == std::isnan(actual) ? 0 : INFINITY;
  if (std::signbit(actual) != std::signbit(exact)) return INFINITY;
  if (actual == exact || (actual == 0 && std::abs(exact) < SmallestNormal(type))) return 0;
  // An infinity counts as the power of two after the largest number.
  const Wide beyond = std::ldexp(Wide{2}, InfoOf(type).exponent_bias);
  const Wide wanted = std::min(std::abs(exact), beyond);
  const Wide got = std::min<Wide>(std::abs(actual), beyond);
  const int exponent =
      std::ilogb(std::clamp<Wide>(wanted, SmallestNormal(type), LargestFinite(type)));
  return static_cast<double>(
      std::ldexp(std::abs(got - wanted), InfoOf(type).mantissa_bits - exponent));
}

double GreatestError(const Function& function, const std::vector<Literal>& inputs) {
  const Shape& shape = inputs[0].shape();
  Module module;
  module.set_entry(module.AddComputation("main"));
  Builder b(*module.entry());
  Instruction::List operands = {b.Parameter(0, shape), b.Parameter(1, shape)};
  operands.resize(InfoOf(function.opcode).arity);
  module.entry()->set_root(b.Add(function.opcode, shape, operands));

  std::vector<Wide> exact;
  for (int64_t i = 0; i < shape.element_count(); ++i) {
    exact.push_back(function.reference(inputs[0].GetDouble(i), inputs[1].GetDouble(i)));
  }
  double greatest = 0;
  for (const std::string& target : NativeTargets()) {
    const absl::StatusOr<std::vector<Literal>> results = CompileAndRun(module, target, inputs);
    if (!results.ok()) {
      std::cerr << results.status() << "\n";
      return INFINITY;
    }
    auto error_at = [&](int64_t i) {
      return UlpsApart(shape.type(), (*results)[0].GetDouble(i), exact[i]);
    };
    int64_t worst = 0;
    double error = 0;
    for (int64_t i = 0; i < shape.element_count(); ++i) {
      if (error_at(i) > error) error = error_at(worst = i);
    }
    greatest = std::max(greatest, error);
    if (error <= kAllowedUlps) continue;
    std::cerr << absl::StrFormat("%s %s(%.17g, %.17g) on %s is %.17g, not %.17g\n",
                                 NameOf(shape.type()), NameOf(function.opcode),
                                 inputs[0].GetDouble(worst), inputs[1].GetDouble(worst), target,
                                 (*results)[0].GetDouble(worst), exact[worst]);
  }
  return greatest;
}

int Main() {
  std::vector<std::vector<Literal>> inputs;
  for (const ElementType type :
       {ElementType::kF16, ElementType::kBF16, ElementType::kF32, ElementType::kF64}) {
    inputs.push_back({DrawInputs(type, 0), DrawInputs(type, 1)});
  }
  bool passed = true;
  std::cout << "| Function | f16 | bf16 | f32 | f64 |\n| --- | --- | --- | --- | --- |\n";
  for (const Function& function : kFunctions) {
    std::string row = absl::StrFormat("| %s |", NameOf(function.opcode));
    for (const std::vector<Literal>& each : inputs) {
      const double error = GreatestError(function, each);
      passed &= error <= kAllowedUlps;
      absl::StrAppendFormat(&row, " %.2f |", error);
    }
    std::cout << row << "\n";
  }
  return passed ? 0 : 1;
}

}  // namespace
}  // namespace hlod

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  return hlod::Main();
}
