#include "compiler/analysis/lowered_form.h"

#include <string>

#include "absl/strings/str_replace.h"
#include "compiler/passes/canonicalize/canonicalize_dots.h"
#include "compiler/passes/canonicalize/canonicalize_sorts.h"
#include "compiler/passes/pipeline.h"
#include "compiler/testing/module_testing.h"
#include "gtest/gtest.h"

namespace hlod {
namespace {

auto IsFault(const std::string& part) { return IsError(absl::StatusCode::kInternal, part); }

absl::Status Check(Invariant invariant, std::string_view text) {
  return invariant(Parse(text), TestTarget());
}

// Two stages in tiles, of which the second applies `second` to the first's result.
std::string Tiled(std::string_view tiles, std::string_view second = "abs(x)",
                  std::string_view root = "negate(y)") {
  return absl::StrReplaceAll(R"(
    first { x = f32[6,6] parameter(0) ROOT y = f32[6,6] negate(x) }
    second { x = f32[6,6] parameter(0) ROOT y = f32[6,6] SECOND }
    both {
      x = f32[6,6] parameter(0)
      y = f32[6,6] fusion(x), kind=kLoop, calls=first
      ROOT z = f32[6,6] fusion(y), kind=kLoop, calls=second
    }
    ENTRY main {
      x = f32[6,6] parameter(0)
      y = f32[6,6] fusion(x), kind=kTiled, TILES, calls=both
      ROOT z = f32[6,6] LAST
    })",
                             {{"TILES", tiles}, {"SECOND", second}, {"LAST", root}});
}

TEST(VerifyTiles, TakesEvenAndUnevenTiles) {
  EXPECT_EQ(Check(VerifyTiles, Tiled("tiles=4")), absl::OkStatus());
  EXPECT_EQ(Check(VerifyTiles, Tiled("tiles=2, parts=6, parts_per_tile=4")), absl::OkStatus());
}

TEST(VerifyTiles, FindsEachFault) {
  EXPECT_THAT(Check(VerifyTiles, Tiled("tiles=5")), IsFault("cannot be cut"));
  EXPECT_THAT(Check(VerifyTiles, Tiled("tiles=3, parts=6, parts_per_tile=4")),
              IsFault("do not cover"));
  EXPECT_THAT(Check(VerifyTiles, Tiled("tiles=2", "transpose(x), dimensions={1,0}")),
              IsFault("another tile"));
  EXPECT_THAT(
      Check(VerifyTiles, Tiled("tiles=2", "abs(x)", "fusion(y), kind=kTiled, tiles=3, calls=both")),
      IsFault("shares its computation"));
}

TEST(VerifyStages, FindsWorkOutsideFusionsAndLoopsThatDoNotFit) {
  EXPECT_THAT(Check(VerifyStages, Tiled("tiles=2")), IsFault("in no fusion"));
  EXPECT_THAT(Check(VerifyStages, R"(
    sum { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }
    sums {
      x = f32[20,20] parameter(0)
      zero = f32[] constant(0)
      rows = f32[20] reduce(x, zero), dimensions={1}, to_apply=sum
      columns = f32[20] reduce(x, zero), dimensions={0}, to_apply=sum
      ROOT y = f32[20] add(rows, columns)
    }
    ENTRY main { x = f32[20,20] parameter(0) ROOT y = f32[20] fusion(x), kind=kLoop, calls=sums })"),
              IsFault("different axes"));
}

TEST(VerifyLibraryCalls, FindsFormsThatNoRoutineTakes) {
  EXPECT_THAT(Check(VerifyDots, R"(ENTRY main {
    x = f16[9,9] parameter(0)
    ROOT y = f16[9,9] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0} })"),
              IsFault("no library takes it"));
  EXPECT_THAT(Check(VerifySorts, R"(ENTRY main {
    x = f32[9] parameter(0)
    ROOT y = (f32[2], s32[2]) topk(x), k=2, largest=true })"),
              IsFault("unsigned keys"));
}

TEST(Pipeline, NamesThePassThatBrokeTheLoweredForm) {
  TargetDescription target = TestTarget({.tiles = {.min_bytes = 1}});
  target.fuse.push_back({"retile", +[](Module& module) -> absl::StatusOr<bool> {
                           module.entry()->root()->mutable_attributes().tiling = {7};
                           return true;
                         }});
  Module module = Parse(R"(ENTRY main {
    x = f32[256,16] parameter(0)
    w = f32[16,16] parameter(1)
    y = f32[256,16] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    ROOT z = f32[256,16] tanh(y) })");
  PassManager passes(target, {.verify = true});
  EXPECT_THAT(RunPipeline(module, passes), IsFault("pass retile broke the module"));
}

}  // namespace
}  // namespace hlod
