#include "compiler/passes/loops/shrink_updates.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/passes/simplify/eliminate_dead_code.h"
#include "compiler/testing/module_testing.h"
#include "gtest/gtest.h"

namespace hlod {
namespace {

using enum Opcode;

// `rest` may use a large x, a small u, an index i, a choice p for each element, and zeros.
std::string With(std::string_view rest) {
  return absl::StrCat(R"(
    sum { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }
    last { a = f32[] parameter(0) ROOT b = f32[] parameter(1) }
    ENTRY main {
      x = f32[512] parameter(0)
      u = f32[4] parameter(1)
      i = s32[] parameter(2)
      places = s32[4,1] parameter(3)
      p = pred[512] parameter(4)
      zero = f32[] constant(0)
      zeros = f32[512] broadcast(zero), dimensions={}
      )",
                      absl::StrReplaceAll(rest, {{"SCALARS", R"(update_window_dims={},
      inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1)"}}),
                      "}");
}

TEST(ShrinkSums, AddsOnlyWhereTheUpdateLands) {
  const Module module = After({ShrinkSums, EliminateDeadCode}, With(R"(
      term = f32[512] dynamic-update-slice(zeros, u, i)
      ROOT total = f32[512] add(x, term))"));
  EXPECT_THAT(RootOf(module), Is("dynamic-update-slice(parameter(0), add, parameter(2))"));
  EXPECT_EQ(Only(module, kAdd)->shape.element_count(), 4);
}

TEST(ShrinkSums, ScattersIntoTheTotal) {
  const Module module = After({ShrinkSums, EliminateDeadCode}, With(R"(
      term = f32[512] scatter(zeros, places, u), SCALARS, to_apply=sum
      ROOT total = f32[512] add(term, x))"));
  EXPECT_THAT(RootOf(module), Is("scatter(parameter(0), parameter(3), parameter(1))"));
}

TEST(ShrinkSums, LeavesWritesThatMayReplaceEachOtherAndUpdatesOfOtherArrays) {
  for (const std::string_view term :
       {"scatter(zeros, places, u), SCALARS, to_apply=last", "dynamic-update-slice(x, u, i)"}) {
    EXPECT_FALSE(Changes(ShrinkSums, With(absl::StrCat("term = f32[512] ", term,
                                                       " ROOT t = f32[512] add(x, term)"))))
        << term;
  }
}

TEST(ShrinkSelects, ChoosesOnlyWhereTheUpdateLands) {
  for (const std::string_view sides : {"y, x", "x, y"}) {
    const Module module = After({ShrinkSelects, EliminateDeadCode},
                                With(absl::StrCat("y = f32[512] dynamic-update-slice(x, u, i) ",
                                                  "ROOT z = f32[512] select(p, ", sides, ")")));
    EXPECT_THAT(RootOf(module), Is("dynamic-update-slice(parameter(0), select, parameter(2))"));
    EXPECT_EQ(Only(module, kSelect)->shape.element_count(), 4);
  }
}

TEST(ShrinkSelects, LeavesSidesThatStartFromDifferentArrays) {
  EXPECT_FALSE(Changes(ShrinkSelects, With(R"(
      y = f32[512] dynamic-update-slice(zeros, u, i)
      ROOT z = f32[512] select(p, y, x))")));
}

}  // namespace
}  // namespace hlod
