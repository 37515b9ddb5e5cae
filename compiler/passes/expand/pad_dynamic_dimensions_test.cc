#include "compiler/passes/expand/pad_dynamic_dimensions.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/hlo/verify/verifier.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/testing/module_testing.h"
#include "gtest/gtest.h"

namespace hlod {
namespace {

// v is {3, 1, 2} and m is {{1, 2}, {3, 4}}, both with NaN for padding.
constexpr std::string_view kPrelude = R"(
  sum { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }
  less { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = pred[] compare(a, b), direction=LT }
  doubled { a = f32[<=5] parameter(0) ROOT b = f32[<=5] add(a, a) }
  ones { a = f32[<=5] parameter(0) ROOT b = f32[5] constant({1, 1, 1, 1, 1}) }
  is_long {
    a = f32[<=5] parameter(0)
    n = s32[] get-dimension-size(a), dimensions={0}
    one = s32[] constant(1)
    ROOT more = pred[] compare(n, one), direction=GT
  }
  shorter {
    a = f32[<=5] parameter(0)
    n = s32[] get-dimension-size(a), dimensions={0}
    one = s32[] constant(1)
    less = s32[] subtract(n, one)
    b = f32[<=5] call(a), to_apply=doubled
    ROOT c = f32[<=5] set-dimension-size(b, less), dimensions={0}
  }
  ENTRY main {
    v = f32[<=5] parameter(0)
    m = f32[<=3,<=3] parameter(1)
    zero = f32[] constant(0)
    ten = f32[] constant(10)
    i0 = s32[] constant(0)
    i1 = s32[] constant(1)
    i2 = s32[] constant(2)
    i4 = s32[] constant(4)
)";

Module WithEntry(std::string_view lines) { return Parse(absl::StrCat(kPrelude, lines, "\n}")); }

// The real part of the one array that the lines give.
std::string Evaluate(std::string_view lines) {
  Module module = WithEntry(lines);
  EXPECT_TRUE(ValueOf(PadDynamicDimensions(module)));
  EXPECT_EQ(Verify(module), absl::OkStatus());
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* each : computation->instructions())
      EXPECT_TRUE(each->shape.is_static());
  }
  const std::vector<Literal> leaves =
      ValueOf(Interpret(*module.entry(),
                        {ParseLiteral("f32[5] {3, 1, 2, nan, nan}"),
                         ParseLiteral("f32[3,3] {{1, 2, nan}, {3, 4, nan}, {nan, nan, nan}}"),
                         ParseLiteral("s32[1] {3}"), ParseLiteral("s32[2] {2, 2}")}))
          .Leaves();
  if (leaves.size() == 1) return leaves[0].ToString();
  Instruction whole(Opcode::kParameter, leaves[0].shape());
  Instruction crop(Opcode::kSlice, {}, {&whole});
  Dims sizes;
  for (int64_t dim = 0; dim < whole.shape.rank(); ++dim) {
    sizes.push_back(leaves[1].GetInt(dim));
    crop.mutable_attributes().slice.push_back({0, sizes.back(), 1});
  }
  crop.shape = Shape(whole.type(), sizes);
  return ValueOf(InterpretInstruction(crop, {leaves[0]})).ToString();
}

TEST(PadDynamicDimensions, GivesTheValuesOfTheUnpaddedArrays) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"r = f32[] reduce(v, ten), dimensions={0}, to_apply=sum", "f32[] 16"},
      {"r = f32[<=3] reduce(m, zero), dimensions={0}, to_apply=sum", "f32[2] {4, 6}"},
      {"r = f32[<=5] sort(v), dimensions={0}, to_apply=less", "f32[3] {1, 2, 3}"},
      {"r = f32[] dot(v, v), lhs_contracting_dims={0}, rhs_contracting_dims={0}", "f32[] 14"},
      {"r = f32[<=3,<=3] dot(m, m), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
       "f32[2,2] {{7, 10}, {15, 22}}"},
      {"r = s32[] get-dimension-size(v), dimensions={0}", "s32[] 3"},
      {"r = f32[<=5] set-dimension-size(v, i2), dimensions={0}", "f32[2] {3, 1}"},
      {"r = f32[<=5] reverse(v), dimensions={0}", "f32[3] {2, 1, 3}"},
      {"r = f32[<=10] concatenate(v, v), dimensions={0}", "f32[6] {3, 1, 2, 3, 1, 2}"},
      {"r = f32[<=11] pad(v, ten), padding=1_1_1", "f32[7] {10, 3, 10, 1, 10, 2, 10}"},
      {"r = f32[<=2] slice(v), slice={[1:5:2]}", "f32[1] {1}"},
      {"r = f32[2] dynamic-slice(v, i4), dynamic_slice_sizes={2}", "f32[2] {1, 2}"},
      {"r = f32[<=9] reshape(m)", "f32[4] {1, 2, 3, 4}"},
      {"r = f32[1,<=5,1] reshape(v)", "f32[1,3,1] {{{3}, {1}, {2}}}"},
      {"r = f32[<=1,<=9] dynamic-reshape(m, i1, i4)", "f32[1,4] {{1, 2, 3, 4}}"},
      {"r = f32[2,<=5] broadcast(v), dimensions={1}", "f32[2,3] {{3, 1, 2}, {3, 1, 2}}"},
      {"r = f32[<=3,<=3] transpose(m), dimensions={1,0}", "f32[2,2] {{1, 3}, {2, 4}}"},
      {"r = f32[<=5] reduce-window(v, zero), window={size=2 pad=0_1}, to_apply=sum",
       "f32[3] {4, 3, 2}"},
      {R"(t = (f32[<=4], s32[<=4]) topk(v), k=4, largest=true
          r = s32[<=4] get-tuple-element(t), index=1)",
       "s32[3] {0, 2, 1}"},
      {R"(c = f32[4] constant({5, 6, 7, 8})
          u = f32[<=4] set-dimension-size(c, i1), dimensions={0}
          r = f32[<=5] dynamic-update-slice(v, u, i4))",
       "f32[3] {3, 1, 5}"},
      {R"(c = s32[3] constant({4, 1, 0})
          at = s32[<=3] set-dimension-size(c, i2), dimensions={0}
          r = f32[<=3] gather(v, at), offset_dims={}, collapsed_slice_dims={0},
              start_index_map={0}, index_vector_dim=1, slice_sizes={1})",
       "f32[2] {2, 1}"},
      {R"(at = s32[<=5] convert(v)
          z = f32[4] broadcast(zero), dimensions={}
          r = f32[4] scatter(z, at, v), update_window_dims={}, inserted_window_dims={0},
              scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum)",
       "f32[4] {0, 1, 2, 3}"},
      {R"(x = f32[1,<=5,1] reshape(v)
          k = f32[2,1,1] constant({{{1}}, {{10}}})
          r = f32[1,<=5,1] convolution(x, k), window={size=2 pad=0_1}, dim_labels=b0f_0io->b0f)",
       "f32[1,3,1] {{{13}, {21}, {2}}}"},
      {"r = f32[<=5] while(v), condition=is_long, body=shorter", "f32[1] {12}"},
      {"r = f32[<=5] conditional(i0, v, v), branch_computations={doubled, ones}",
       "f32[3] {6, 2, 4}"},
      {"r = f32[<=5] conditional(i1, v, v), branch_computations={doubled, ones}",
       "f32[5] {1, 1, 1, 1, 1}"},
  };
  for (const auto& [lines, expected] : cases) {
    EXPECT_EQ(Evaluate(lines), ParseLiteral(expected).ToString()) << lines;
  }
}

TEST(PadDynamicDimensions, PutsSizesAfterAllOtherLeaves) {
  Module module = Parse(R"(ENTRY main {
    a = (f32[<=2,3], s32[], u8[<=4]) parameter(0)
    b = f32[7] parameter(1)
    ROOT r = ((f32[<=2,3], s32[], u8[<=4]), f32[7]) tuple(a, b)
  })");
  ValueOf(PadDynamicDimensions(module));
  std::vector<Shape> parameters;
  for (const Instruction* each : module.entry()->Parameters()) parameters.push_back(each->shape);
  EXPECT_EQ(Shape::Tuple(parameters).ToString(),
            "((f32[2,3], s32[], u8[4]), f32[7], s32[2], s32[1])");
  EXPECT_EQ(Shape::Tuple(RootOf(module)->shape.Leaves()).ToString(),
            "(f32[2,3], s32[], u8[4], f32[7], s32[2], s32[1])");
}

TEST(PadDynamicDimensions, NamesWhatItCannotDo) {
  Module factored = WithEntry("factor = f32[<=3,<=3] cholesky(m), lower=true");
  EXPECT_THAT(
      PadDynamicDimensions(factored).status(),
      IsError(absl::StatusCode::kUnimplemented, "factor: cholesky does not support a dynamic"));
  Module mislabelled = WithEntry("r = f32[5] negate(v)");
  EXPECT_THAT(PadDynamicDimensions(mislabelled).status(),
              IsError(absl::StatusCode::kInvalidArgument, "dimension 0 of that is dynamic"));
}

TEST(PadDynamicDimensions, LeavesAStaticModule) {
  EXPECT_FALSE(Changes(PadDynamicDimensions, "ENTRY main { ROOT x = f32[2] parameter(0) }"));
}

}  // namespace
}  // namespace hlod
