#include "compiler/analysis/value_inference.h"

#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/hlo/verify/shape_inference.h"
#include "compiler/interpreter/scalar_operation.h"
#include "compiler/testing/module_testing.h"
#include "gtest/gtest.h"

namespace hlod {
namespace {

constexpr std::string_view kPrelude = R"(
  sum { a = s32[] parameter(0) b = s32[] parameter(1) ROOT c = s32[] add(a, b) }
  same { ROOT a = s32[2] parameter(0) }
  one_two { a = s32[2] parameter(0) ROOT b = s32[2] constant({1, 2}) }
  one_five { a = s32[2] parameter(0) ROOT b = s32[2] constant({1, 5}) }
  test {
    s = (s32[], s32[], s32[]) parameter(0)
    i = s32[] get-tuple-element(s), index=0
    n = s32[] get-tuple-element(s), index=1
    ROOT more = pred[] compare(i, n), direction=LT
  }
  body {
    s = (s32[], s32[], s32[]) parameter(0)
    counter = s32[] get-tuple-element(s), index=0
    n = s32[] get-tuple-element(s), index=1
    total = s32[] get-tuple-element(s), index=2
    one = s32[] constant(1)
    j = s32[] add(counter, one)
    more = s32[] add(total, counter)
    ROOT t = (s32[], s32[], s32[]) tuple(j, n, more)
  }
  ENTRY main {
    p = pred[] parameter(0)
    x = s32[2] parameter(1)
    small = u8[] parameter(2)
    byte = s32[] convert(small)
    yes = pred[] constant(true)
    no = pred[] constant(false)
    zero = s32[] constant(0)
    five = s32[] constant(5)
    c = s32[2] constant({1, 2})
)";

// Each leaf as its elements: a constant, or `lower..upper`. A uniform leaf has one.
std::string Infer(std::string_view lines, std::string_view instruction = "") {
  std::vector<std::string> leaves;
  const Module module = Parse(absl::StrCat(kPrelude, lines, "\n}"));
  for (const InferredValue& leaf : ValueOf(InferValues(module, instruction))) {
    std::vector<std::string> elements;
    for (int64_t i = 0; i < leaf.value.shape().element_count(); ++i) {
      auto at = [i](const Literal& x) {
        return x.GetScalar(x.shape().rank() > 0 ? i : 0).ToString();
      };
      const std::string range = absl::StrCat(at(leaf.lower), "..", at(leaf.upper));
      if (at(leaf.is_dynamic) == "true") {
        elements.push_back(range == "-2147483648..2147483647" ? "?" : range);
      } else {
        EXPECT_EQ(range, absl::StrCat(at(leaf.value), "..", at(leaf.value)));
        elements.push_back(at(leaf.value));
      }
    }
    leaves.push_back(absl::StrJoin(elements, " "));
  }
  return absl::StrJoin(leaves, "; ");
}

TEST(InferValues, KeepsWhatTheBranchesOfAnUnknownPredicateAgreeOn) {
  EXPECT_EQ(
      Infer("r = s32[2] conditional(p, x, c), true_computation=one_two, false_computation=same"),
      "1 2");
  EXPECT_EQ(
      Infer(
          "r = s32[2] conditional(p, x, x), true_computation=one_two, false_computation=one_five"),
      "1 2..5");
}

TEST(InferValues, FollowsTheBranchOfAKnownPredicate) {
  EXPECT_EQ(
      Infer("r = s32[2] conditional(yes, x, x), true_computation=one_two, false_computation=same"),
      "1 2");
  EXPECT_EQ(
      Infer("r = s32[2] conditional(no, x, x), true_computation=one_two, false_computation=same"),
      "?");
}

TEST(InferValues, TellsCallsOfOneComputationApart) {
  constexpr std::string_view kCalls = R"(
    known = s32[2] call(c), to_apply=same
    unknown = s32[2] call(x), to_apply=same
    r = (s32[2], s32[2]) tuple(known, unknown))";
  EXPECT_EQ(Infer(kCalls), "1 2; ?");
  EXPECT_EQ(Infer(kCalls, "a"), "?");
}

TEST(InferValues, TracesEachElement) {
  constexpr std::string_view kMixed = R"(
    bytes = s32[2] broadcast(byte), dimensions={}
    joined = s32[6] concatenate(c, bytes, x), dimensions={0}
    rows = s32[3,2] reshape(joined)
    columns = s32[2,3] transpose(rows), dimensions={1,0}
    r = s32[3] reduce(rows, five), dimensions={1}, to_apply=sum)";
  EXPECT_EQ(Infer(kMixed, "columns"), "1 0..255 ? 2 0..255 ?");
  EXPECT_EQ(Infer(kMixed), "8 5..515 ?");
  EXPECT_EQ(Infer("r = s32[1] dynamic-slice(c, byte), dynamic_slice_sizes={1}"), "1..2");
  EXPECT_EQ(Infer("r = s32[] dot(c, c), lhs_contracting_dims={0}, rhs_contracting_dims={0}"), "5");
}

TEST(InferValues, BoundsFloats) {
  EXPECT_EQ(Infer(R"(f = f32[] convert(small)
                     half = f32[] constant(-0.5)
                     r = f32[] multiply(f, half))"),
            "-127.5..-0");
}

TEST(InferValues, LooksThroughDimensionSizes) {
  auto size_after = [](std::string_view size) {
    return Infer(absl::StrCat("d = s32[<=2] set-dimension-size(x, ", size, R"(), dimensions={0}
                              n = s32[<=2] negate(d)
                              r = s32[] get-dimension-size(n), dimensions={0})"));
  };
  EXPECT_EQ(size_after("zero"), "0");
  EXPECT_EQ(size_after("byte"), "0..2");
  EXPECT_EQ(Infer("r = s32[] get-dimension-size(x), dimensions={0}"), "2");
}

TEST(InferValues, KnowsLoopCounters) {
  auto loop_to = [](std::string_view bound) {
    return absl::StrCat("first = (s32[], s32[], s32[]) tuple(zero, ", bound, R"(, zero)
                        r = (s32[], s32[], s32[]) while(first), condition=test, body=body)");
  };
  EXPECT_EQ(Infer(loop_to("five")), "5; 5; 10");
  EXPECT_EQ(Infer(loop_to("five"), "counter"), "0..4");
  EXPECT_EQ(Infer(loop_to("byte")), "0..255; 0..255; ?");
}

TEST(InferValues, NeverMaterialisesAParameterOrABroadcast) {
  EXPECT_EQ(Infer(R"(huge = u8[1099511627776] parameter(3)
                     wide = s32[1099511627776] convert(huge)
                     fives = s32[1099511627776] broadcast(five), dimensions={}
                     r = s32[1099511627776] add(wide, fives))"),
            "5..260");
}

TEST(InferValues, RefusesAnUnknownName) {
  EXPECT_THAT(InferValues(Parse("ENTRY e { x = f32[] parameter(0) }"), "y").status(),
              IsError(absl::StatusCode::kInvalidArgument, "no instruction named y"));
}

bool Contains(const Interval& interval, ElementType type, ElementBits element) {
  if (interval.value) return interval.value == element;
  const Interval exact = Interval::Exactly(type, element);
  if (exact.may_be_nan) return interval.may_be_nan;
  return interval.lower <= exact.lower && exact.upper <= interval.upper;
}

TEST(Interval, HoldsEveryResultOfEveryOperation) {
  using enum ElementType;
  constexpr ElementType kTypes[] = {kPred,      kS4,       kU4,       kS8,     kS64,
                                    kU64,       kF4E2M1Fn, kF8E4M3Fn, kF8E5M2, kF8E5M2Fnuz,
                                    kF8E8M0Fnu, kF32,      kF64};
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  auto draw = [&](ElementType type) -> ElementBits {
    if (random() % 2 == 0) return ElementFromInt(type, static_cast<int64_t>(random() % 9) - 3);
    return {LowBits(random(), type == kPred ? 1 : BitWidth(type))};
  };
  int64_t checked = 0;
  for (int round = 0; round < 400'000; ++round) {
    const auto opcode = static_cast<Opcode>(random() % static_cast<int>(Opcode::kConstant));
    const ElementType type = kTypes[random() % std::size(kTypes)];
    Instruction operand(Opcode::kParameter, Shape::Scalar(type));
    Instruction x(opcode, Shape::Scalar(kTypes[random() % std::size(kTypes)]));
    x.operands.assign(InfoOf(opcode).arity, &operand);
    x.mutable_attributes().direction = static_cast<Direction>(random() % 6);
    const absl::StatusOr<Shape> shape = InferShape(x, {});
    if (!shape.ok() || IsComplex(shape->type())) continue;
    x.shape = *shape;
    ElementBits samples[3][3];
    std::vector<Interval> intervals;
    for (int i = 0; i < x.operand_count(); ++i) {
      for (ElementBits& sample : samples[i]) sample = draw(type);
      intervals.push_back(Interval::Exactly(type, samples[i][0]));
      for (ElementBits each : samples[i])
        intervals[i] = Hull(intervals[i], Interval::Exactly(type, each));
    }
    const Interval result = ApplyToIntervals(x, intervals);
    for (int i = 0; i < 9; ++i, ++checked) {
      const ElementBits a = samples[0][i % 3];
      const ElementBits b = samples[1][i / 3];
      ASSERT_TRUE(
          Contains(result, x.type(), interpreter::ApplyElementwise(x, a, b, samples[2][i % 3])))
          << NameOf(opcode) << " from " << NameOf(type) << " to " << NameOf(x.type()) << " of "
          << ElementToDouble(type, a) << ", " << ElementToDouble(type, b);
    }
  }
  EXPECT_GT(checked, 1'000'000);
}

}  // namespace
}  // namespace hlod
