// Splits and tiles of sizes that nothing divides.

#include "absl/strings/str_cat.h"
#include "compiler/analysis/stage.h"
#include "compiler/passes/canonicalize/split_reductions.h"
#include "compiler/passes/canonicalize/split_scatters.h"
#include "compiler/passes/canonicalize/widen_scatter_sums.h"
#include "compiler/passes/fusion/fuse_loops.h"
#include "compiler/passes/fusion/fuse_tiles.h"
#include "compiler/testing/module_testing.h"

namespace hlod {
namespace {

using enum Opcode;
using testing::ElementsAre;

std::string Summing(std::string_view body) {
  return absl::StrCat(
      "sum { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }",
      "ENTRY main { zero = f32[] constant(0) ", body, "}");
}

TEST(SplitReductions, PadsAPrimeLength) {
  const Module module = After({SplitReductions}, Summing(R"(
    x = f32[40009] parameter(0) r = f32[] reduce(x, zero), dimensions={0}, to_apply=sum)"));
  EXPECT_THAT(
      RootOf(module),
      Is("reduce(reduce(reshape(pad(parameter(0), constant(-0))), constant(-0)), constant(0))"));
  EXPECT_THAT(RootOf(module)->operand(0)->operand(0)->shape.dims(), ElementsAre(9, 4480));
}

TEST(SplitReductions, CutsOneDimensionAndMergesNone) {
  const Module module = After({SplitReductions}, Summing(R"(
    x = f32[3,20,701,2] parameter(0) r = f32[2] reduce(x, zero), dimensions={0,1,2}, to_apply=sum)"));
  EXPECT_THAT(RootOf(module)->operand(0)->operand(0)->shape.dims(), ElementsAre(3, 5, 4, 701, 2));
  EXPECT_EQ(Count(module, kPad), 0);
}

constexpr std::string_view kHistogram = R"(
    bins = f32[9] parameter(0) at = s32[40009] parameter(1) weights = f32[40009] parameter(2)
    r = f32[9] scatter(bins, at, weights), update_window_dims={}, inserted_window_dims={0},
        scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum)";

TEST(SplitScatters, PadsAPrimeNumberOfUpdates) {
  const Module module = After({SplitScatters}, Summing(kHistogram));
  EXPECT_THAT(Only(module, kScatter)->operand(2)->shape.dims(), ElementsAre(4, 10003));
}

TEST(WidenScatterSums, AddsManyUpdatesInF64) {
  EXPECT_EQ(Only(After({WidenScatterSums}, Summing(kHistogram)), kScatter)->type(),
            ElementType::kF64);
}

TEST(FuseTiles, LeavesTheLastTileShorter) {
  const Module module = After({FuseLoops, FuseTiles}, Summing(R"(
    x = f32[1009,64] parameter(0)
    rows = f32[1009] reduce(x, zero), dimensions={1}, to_apply=sum
    wide = f32[1009,64] broadcast(rows), dimensions={0}
    r = f32[1009,64] divide(x, wide))"));
  ASSERT_TRUE(IsTiledFusion(*RootOf(module)));
  EXPECT_EQ(RootOf(module)->attributes().tiling, Tiling::Uneven(1009, 208));
}

}  // namespace
}  // namespace hlod
