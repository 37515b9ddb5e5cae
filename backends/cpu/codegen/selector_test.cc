// Our instruction selector must give the bits that LLVM's gives, for every operation, type and
// width.

#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backends/cpu/codegen/machine_code.h"
#include "backends/cpu/runtime/frame.h"
#include "backends/cpu/runtime/pages.h"
#include "backends/cpu/target/description.h"
#include "compiler/kernel/operators.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace hlod::cpu {
namespace {

using kernel::Op;
using kernel::Type;
using kernel::Value;
using enum ElementType;
using Formula = std::function<Value(Value a, Value b)>;

constexpr Type kTypes[] = {kS8, kU8, kS16, kU16, kS32, kU32, kS64, kU64, kF32, kF64};
constexpr int kLaneCounts[] = {1, 2, 3, 4, 7, 8, 13, 16, 22, 32};
constexpr int kTrips = 24;

// Its bytes end where memory does, so that an access beyond them is a fault.
class FencedBuffer {
 public:
  explicit FencedBuffer(const std::string& bytes)
      : pages_(*Pages::Allocate(kRoom + kPage)), size_(std::ssize(bytes)) {
    mprotect(pages_.data() + kRoom, kPage, PROT_NONE);
    std::ranges::copy(bytes, data());
  }
  char* data() const { return pages_.data() + kRoom - size_; }
  std::string bytes() const { return {data(), data() + size_}; }

 private:
  static constexpr int64_t kPage = 4096;
  static constexpr int64_t kRoom = 16 * kPage;

  Pages pages_;
  int64_t size_;
};

template <typename T>
void Append(T value, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

// Small numbers, which often tie, the ends of the range, and anything else.
std::string RandomElements(Type type, int64_t count, std::mt19937_64& random) {
  const double specials[] = {0.0, -0.0, 0.5, -2.5, 1, NAN, INFINITY, -INFINITY};
  std::string bytes;
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t kind = random() % 3;
    const double real = kind == 0 ? specials[random() % std::size(specials)]
                                  : std::normal_distribution(0.0, 40.0)(random);
    const uint64_t near = random() % 5 - 2;
    const uint64_t bits = kind == 0   ? near
                          : kind == 1 ? near + (uint64_t{1} << (BitWidth(type) - 1))
                                      : random();
    if (type == kF32) {
      Append(static_cast<float>(real), bytes);
    } else if (type == kF64) {
      Append(real, bytes);
    } else {
      bytes.append(reinterpret_cast<const char*>(&bits), ByteWidth(type));
    }
  }
  return bytes;
}

class SelectorTest : public testing::TestWithParam<Isa> {
 protected:
  void SetUp() override {
    if (!HostIsa().Includes(GetParam())) GTEST_SKIP() << "this machine cannot run the code";
  }

  // The second operand and the result have `stride` elements from lane to lane.
  kernel::Kernel Build(Type type, int lanes, const Formula& formula, int stride = 1) const {
    kernel::Builder builder(Describe(GetParam()).features);
    const int64_t count = int64_t{kTrips} * lanes;
    builder.For(builder.Begin(), builder.End(), kTrips, [&](Value trip) {
      auto load = [&](int32_t position, int step) {
        return builder.Load(type, builder.Argument(position, count * step * ByteWidth(type)),
                            trip * lanes * step, lanes, step);
      };
      const Value a = load(0, 1);
      Value result = formula(a, load(1, stride));
      if (result.type() == kPred) result = Cast(result, kU8);
      if (IsFloat(result.type()))
        result = Select(IsNan(result), 12345, result);  // Any NaN will do.
      builder.Store(builder.Argument(2, count * stride * ByteWidth(result.type())),
                    trip * lanes * stride, stride, builder.Splat(result, lanes));
    });
    return std::move(builder).Finish(kTrips);
  }

  // What docs/architecture.md lists as left to LLVM, as far as these tests reach it.
  bool MayDecline(const kernel::Kernel& kernel) const {
    const bool is_avx2 = GetParam() == kAvx2Isa;
    return std::ranges::any_of(kernel.nodes, [&](const kernel::Node& x) {
      const Type from = x.op == Op::kCast ? kernel.nodes[x.operands[0]].type : x.type;
      const bool converts = IsFloat(from) != IsFloat(x.type) && from != kPred;
      auto has = [&](Type type) { return from == type || x.type == type; };
      if (x.lanes == 1) return x.op == Op::kShuffle || (is_avx2 && converts && has(kU64));
      if (IsInteger(x.type) && BitWidth(x.type) < 32) {
        return x.op != Op::kStore &&
               (x.op != Op::kCast || converts || (is_avx2 && x.lanes % 4 != 0));
      }
      if (is_avx2 && converts) return has(kU32) || has(kS64) || has(kU64);
      if (!has(kS64) && !has(kU64)) return false;
      return x.op == Op::kDiv ||
             (is_avx2 && (x.op == Op::kMul || x.op == Op::kAbs || x.op == Op::kShr));
    });
  }

  void Check(std::string_view name, Type type, const Formula& formula, int stride = 1) {
    for (const int lanes : kLaneCounts) {
      const kernel::Kernel kernel = Build(type, lanes, formula, stride);
      const FencedBuffer a(
          RandomElements(type, kernel.buffers[0].bytes / ByteWidth(type), random_));
      const FencedBuffer b(
          RandomElements(type, kernel.buffers[1].bytes / ByteWidth(type), random_));
      SCOPED_TRACE(absl::StrCat(name, " of ", lanes, " x ", NameOf(type)));
      const absl::StatusOr<GeneratedCode> ours = GenerateCode(kernel, quick_.llvm, true);
      ASSERT_TRUE(ours.ok()) << ours.status();
      if (!ours->took_quick_passes) {
        EXPECT_TRUE(MayDecline(kernel)) << "the selector left it to LLVM";
        continue;
      }
      const GeneratedCode theirs = *GenerateCode(kernel, reference_.llvm, true);
      ASSERT_FALSE(theirs.took_quick_passes);
      auto run = [&](const GeneratedCode& generated) {
        const Pages code = *Pages::ForCode(quick_.finish(kernel, generated.bytes)->image);
        const FencedBuffer result(std::string(kernel.buffers.back().bytes, 'x'));
        char* const pointers[] = {a.data(), b.data(), result.data()};
        reinterpret_cast<KernelFunction>(code.data())(pointers, 0, kTrips);
        return result.bytes();
      };
      EXPECT_TRUE(run(*ours) == run(theirs));
    }
  }

  CodeGenerator quick_ = GeneratorFor(GetParam());
  CodeGenerator reference_ = GeneratorFor(GetParam(), {.uses_own_selector = 0});
  std::mt19937_64
      random_;  // NOLINT(bugprone-random-generator-seed,cert-msc51-cpp): failures must repeat.
};

#define HLOD_CHECK_FORMULA(formula) Check(#formula, type, [&](Value a, Value b) { return formula; })

TEST_P(SelectorTest, ComparesAndChooses) {
  for (const Type type : kTypes) {
    HLOD_CHECK_FORMULA(a == b);
    HLOD_CHECK_FORMULA(Cast(a != b, kF32) + Cast(a <= b, kF32) * 2);
    HLOD_CHECK_FORMULA(Cast((a < b) ^ (a <= 1), kS64));
    HLOD_CHECK_FORMULA(AtLeast(a, b) - AtMost(a, 2));
    HLOD_CHECK_FORMULA(Select((a < b) | (1 < a), 0, a) + Select(a != b, b, 0));
    HLOD_CHECK_FORMULA(Select(a < 1, a < b, b != 0) != (a == 0));
    HLOD_CHECK_FORMULA(Select(Any(a == b), a, b));
  }
}

TEST_P(SelectorTest, ComputesWithIntegers) {
  for (const Type type : kTypes) {
    if (IsFloat(type)) continue;
    const int bits = BitWidth(type);
    HLOD_CHECK_FORMULA((a + b) * (a - 3) + b * 8);
    HLOD_CHECK_FORMULA(((a & b) | (a ^ 0x7F00'0000'8000'0081)) - Abs(-b));
    HLOD_CHECK_FORMULA((a << (b & (bits - 1))) ^ ((a + b) >> (b & (bits - 1))));
    HLOD_CHECK_FORMULA((a << 3) | (a >> (bits - 3)));
    for (const int divisor : {2, 7, 24, 64, 127})
      HLOD_CHECK_FORMULA(((a + b) / divisor) ^ (b % divisor));
  }
}

TEST_P(SelectorTest, ComputesWithFloats) {
  for (const Type type : {kF32, kF64}) {
    HLOD_CHECK_FORMULA((a + b) * (a - 3) / -b);
    HLOD_CHECK_FORMULA(Sqrt(Abs(a)));
    HLOD_CHECK_FORMULA(MulAdd(a, b, a) + MulAdd(-a, b, b) + MulAdd(a, a, -b) + MulAdd(-a, -b, -a));
    HLOD_CHECK_FORMULA(AtLeast(a, b));
    HLOD_CHECK_FORMULA(AtMost(a, b));
    HLOD_CHECK_FORMULA(Bitcast(
        (AsUnsigned(a) & AsUnsigned(b)) | Select(Unordered(a, b), -1, AsUnsigned(Like(a, 0))),
        type));
    for (const Op op : {Op::kFloor, Op::kCeil, Op::kTrunc, Op::kRoundEven})
      HLOD_CHECK_FORMULA(Unary(op, a));
  }
}

TEST_P(SelectorTest, Converts) {
  for (const Type type : kTypes) {
    for (const Type to : kTypes) {
      if (IsFloat(type) && !IsFloat(to)) {
        HLOD_CHECK_FORMULA(Cast(Select((a < 127) & (a > (IsSigned(to) ? -128 : 0)), a, 1), to));
      } else {
        HLOD_CHECK_FORMULA(Cast(a, to));
      }
    }
  }
}

TEST_P(SelectorTest, MovesLanes) {
  for (const Type type : {kF32, kF64, kU32, kS64}) {
    // Steps and runs give the regular patterns, which have instructions of their own.
    for (int pattern = 0; pattern < 40; ++pattern) {
      Check("a shuffle", type, [&](Value a, Value b) {
        const int lanes = a.lanes();
        const uint64_t run = uint64_t{1} << random_() % 5;
        const uint64_t step = random_() % 3;
        std::vector<int> picks;
        for (uint64_t lane = 0, first = 0; lane < lanes; ++lane) {
          if (lane % run == 0) first = pattern % 2 == 0 ? random_() : random_() / run * run;
          picks.push_back(static_cast<int>((first + lane % run * step) %
                                           (pattern % 3 == 0 ? lanes : 2 * lanes)));
        }
        if (pattern % 8 == 7) return Select(a.builder->Shuffle(a < b, a == 1, picks), a, b);
        return a.builder->Shuffle(a, b, picks);
      });
    }
    HLOD_CHECK_FORMULA(a + a.builder->Shuffle(b, b, {b.lanes() * 2 / 3}));
    for (const int stride : {2, 3, 5}) Check("strided access", type, std::plus(), stride);
  }
}

// Masks cross blocks, and are used for lanes of another size than they were made from.
Value LoopWithBranch(Value a, Value b) {
  kernel::Builder& builder = *a.builder;
  const Type other = BitWidth(a.type()) == 32 ? kF64 : kF32;
  const Value outer = a < b;
  const kernel::Variable total = builder.NewVariable(Cast(b, other));
  const kernel::Variable flags = builder.NewVariable(a != 1);
  builder.For(builder.Bits(kS64, 0), builder.Bits(kS64, 5), 5, [&](Value step) {
    const Value flag = builder.Get(flags);
    builder.If(Any(flag) & (step != 2), 0.01, [&] {
      builder.Set(total, Select(outer ^ flag, builder.Get(total) * 0.5, Cast(a, other)));
    });
    builder.Set(flags, (builder.Get(total) < 3) ^ (flag | (step == 1)));
  });
  return Select(builder.Get(flags), Cast(builder.Get(total), a.type()), a);
}

// Lanes that are masked off lie beyond the buffer.
Value MaskedAndGathered(Value a, Value b) {
  kernel::Builder& builder = *a.builder;
  const auto first = static_cast<kernel::BufferId>(0);
  const int lanes = a.lanes();
  const Value last = builder.Bits(kS64, int64_t{kTrips} * lanes - 1);
  const Value masked =
      builder.Load(a.type(), first, last, lanes, 1, lanes == 1 ? Value() : builder.Lane(lanes) < 1);
  return masked + builder.Gather(a.type(), first, last, -(Cast(AsSigned(b), kS32) & 15));
}

TEST_P(SelectorTest, FollowsLoopsAndBranches) {
  for (const Type type : {kF32, kF64}) Check("a loop", type, LoopWithBranch);
}

TEST_P(SelectorTest, LoadsSomeLanes) {
  for (const Type type : {kF32, kF64, kS32, kU64}) Check("partial loads", type, MaskedAndGathered);
}

TEST_P(SelectorTest, TakesCommonKernelsAndLeavesRareOnes) {
  auto listing = [&](Type type, const Formula& formula) {
    return GenerateListing(Build(type, 22, formula), quick_.llvm).llvm_ir;
  };
  auto common = [](Value a, Value b) { return Cast(Select(a < b, a + b, a * 4), kF32); };
  for (const Type type : {kF32, kF64}) {
    for (const Formula& formula : std::vector<Formula>{common, LoopWithBranch, MaskedAndGathered})
      EXPECT_THAT(listing(type, formula), Not(testing::HasSubstr(kDeclinedAttribute)));
  }
  EXPECT_THAT(listing(kU8, std::plus()), testing::HasSubstr(kDeclinedAttribute));
}

INSTANTIATE_TEST_SUITE_P(, SelectorTest, testing::Values(kAvx2Isa, kAvx512Isa),
                         [](const auto& each) { return std::string(NameOf(each.param)); });

}  // namespace
}  // namespace hlod::cpu
