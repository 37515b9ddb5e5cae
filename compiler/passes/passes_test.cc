// The passes on straight-line code, each run by its name.

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "compiler/analysis/library_calls.h"
#include "compiler/analysis/stage.h"
#include "compiler/passes/pipeline.h"
#include "compiler/testing/module_testing.h"
#include "gtest/gtest.h"

namespace hlod {
namespace {

using enum Opcode;
using testing::ElementsAre;
using testing::SizeIs;

PassFunction PassNamed(std::string_view name) {
  const std::vector<Pass> all = PassesFor(TestTarget());
  const auto pass = std::ranges::find(all, name, &Pass::name);
  if (pass == all.end()) throw std::runtime_error(absl::StrCat("no pass is named ", name));
  return pass->run;
}

// An entry of these lines, whose last is the root, after some reducers and constants.
std::string Entry(std::string_view lines) {
  return absl::StrCat(R"(
    sum { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }
    plus { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }
    swapped { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] subtract(b, a) }
    second { a = f32[] parameter(0) ROOT b = f32[] parameter(1) }
    seven { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] constant(7) }
    above { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = pred[] compare(a, b), direction=GT }
    ENTRY main {
      zero = f32[] constant(0)
      one = f32[] constant(1)
  )",
                      lines, "\n}");
}

void ExpectRoot(std::string_view pass, std::string_view lines, const std::string& pattern) {
  EXPECT_THAT(RootOf(After({PassNamed(pass)}, Entry(lines))), Is(pattern)) << lines;
}

TEST(InlineCalls, InlinesCallsAndUnsharesBranches) {
  const Module module = After({PassNamed("inline-calls")}, R"(
    inner { a = f32[] parameter(0) ROOT b = f32[] negate(a) }
    outer { a = f32[] parameter(0) ROOT b = f32[] call(a), to_apply=inner }
    ENTRY main {
      x = f32[] parameter(0)
      p = pred[] parameter(1)
      y = f32[] call(x), to_apply=outer
      ROOT r = f32[] conditional(p, x, y), true_computation=inner, false_computation=inner
    })");
  EXPECT_THAT(RootOf(module), Is("conditional(_, _, negate(parameter(0)))"));
  EXPECT_NE(RootOf(module)->called[0], RootOf(module)->called[1]);
}

TEST(InlineCalls, RefusesCallsThatDoubleAtEachLevel) {
  std::string text = "f0 { a = f32[] parameter(0) ROOT b = f32[] negate(a) }\n";
  for (int i = 1; i < 40; ++i) {
    absl::StrAppend(&text, "f", i, " { a = f32[] parameter(0) b = f32[] call(a), to_apply=f", i - 1,
                    " ROOT c = f32[] call(b), to_apply=f", i - 1, " }\n");
  }
  Module module = Parse(text);
  EXPECT_THAT(PassNamed("inline-calls")(module, {}).status(),
              IsError(absl::StatusCode::kResourceExhausted, "calls inlined"));
}

TEST(InlineMaps, InlinesAnyRootAndRemovesTheComputation) {
  const std::pair<std::string_view, std::string> cases[] = {
      {"swapped", "subtract(parameter(1), parameter(0))"},
      {"second", "parameter(1)"},
      {"seven", "broadcast(constant(7))"}};
  for (const auto& [function, pattern] : cases) {
    Module module = After({PassNamed("inline-maps")}, Entry(absl::StrCat(R"(
      x = f32[3] parameter(0)
      y = f32[3] parameter(1)
      r = f32[3] map(x, y), dimensions={0}, to_apply=)",
                                                                         function)));
    EXPECT_THAT(RootOf(module), Is(pattern));
    EXPECT_FALSE(module.RemoveUnusedComputations());
  }
}

TEST(Expand, SpellsRareOperationsWithCommonOnes) {
  ExpectRoot("expand-bitcasts", "x = f32[2,3]{0,1} parameter(0) r = f32[6] bitcast(x)",
             "reshape(transpose(parameter(0)))");
  ExpectRoot("expand-collectives",
             "x = f32[2] parameter(0) r = f32[2] all-reduce(x), replica_groups={}, to_apply=sum",
             "parameter(0)");
  const Module module = After({PassNamed("expand-operations")}, Entry(R"(
    s = u64[2] parameter(0)
    r = (u64[2], u32[5,3]) rng-bit-generator(s), algorithm=rng_three_fry)"));
  EXPECT_EQ(Count(module, kRngBitGenerator), 0);
}

TEST(Simplify, AppliesIdentities) {
  ExpectRoot("simplify", "x = f32[] parameter(0) r = f32[] multiply(x, one)", "parameter(0)");
  ExpectRoot("simplify", "x = f32[] parameter(0) c = f32[] constant(4) r = f32[] divide(x, c)",
             "multiply(parameter(0), constant(0.25))");
  ExpectRoot("simplify", R"(x = f32[2,3] parameter(0)
    t = f32[3,2] transpose(x), dimensions={1,0}
    r = f32[2,3] transpose(t), dimensions={1,0})",
             "parameter(0)");
  ExpectRoot("simplify", R"(x = f32[3] parameter(0)
    b = f32[5,3] broadcast(x), dimensions={1}
    r = f32[5,3] negate(b))",
             "broadcast(negate(parameter(0)))");
  ExpectRoot("simplify", R"(x = f32[1,5] parameter(0)
    y = f32[1,5] parameter(1)
    rows = f32[2,5] concatenate(x, y), dimensions={0}
    r = f32[5,2] transpose(rows), dimensions={1,0})",
             "concatenate(reshape(parameter(0)), reshape(parameter(1)))");
}

TEST(Simplify, KeepsNansSignedZerosAndRoundings) {
  ExpectRoot("simplify", "x = f32[] parameter(0) r = f32[] add(x, zero)", "add");
  ExpectRoot("simplify", "x = f32[] parameter(0) r = f32[] multiply(x, zero)", "multiply");
  ExpectRoot("simplify", "x = f32[] parameter(0) r = f32[] subtract(x, x)", "subtract");
  ExpectRoot("simplify", "x = f32[] parameter(0) h = bf16[] convert(x) r = f32[] convert(h)",
             "convert(convert(parameter(0)))");
}

TEST(FoldConstants, FoldsSmallValuesOnly) {
  ExpectRoot("fold-constants", "two = f32[] add(one, one) r = f32[] multiply(two, two)",
             "constant(4)");
  ExpectRoot("fold-constants",
             "b = f32[5000] broadcast(one), dimensions={} r = f32[5000] negate(b)",
             "negate(broadcast)");
}

TEST(Cse, MergesEqualValuesButNotSideEffects) {
  const Module module = After({PassNamed("cse")}, Entry(R"(
    x = f32[4] parameter(0)
    a = f32[] reduce(x, zero), dimensions={0}, to_apply=sum
    b = f32[] reduce(x, zero), dimensions={0}, to_apply=plus
    u = f32[] rng(zero, one), distribution=rng_uniform
    v = f32[] rng(zero, one), distribution=rng_uniform
    r = (f32[], f32[], f32[], f32[]) tuple(a, b, u, v))"));
  EXPECT_EQ(Count(module, kReduce), 1);
  EXPECT_EQ(Count(module, kRng), 2);
}

TEST(Dce, KeepsParametersAndSideEffects) {
  const Module module = AfterUninterpreted({PassNamed("dce")}, Entry(R"(
    x = f32[] parameter(0)
    dead = f32[] negate(x)
    t = token[] after-all()
    sent = token[] outfeed(one, t), outfeed_shape=f32[]
    r = f32[] constant(2))"));
  EXPECT_THAT(module.InstructionNames(), ElementsAre("one", "x", "t", "sent", "r"));
}

TEST(CanonicalizeDots, FoldsTransposesAndExpandsSmallProducts) {
  ExpectRoot("canonicalize-dots", R"(x = f32[32,48] parameter(0)
    t = f32[48,32] transpose(x), dimensions={1,0}
    r = f32[48,48] dot(t, x), lhs_contracting_dims={1}, rhs_contracting_dims={0})",
             "dot(parameter(0), parameter(0))");
  ExpectRoot("canonicalize-dots", R"(x = f32[4,4] parameter(0)
    r = f32[4,4] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0})",
             "reduce(multiply(broadcast, broadcast), _)");
}

TEST(CanonicalizeConvolutions, MakesAMatrixProduct) {
  const Module module = After({PassNamed("canonicalize-convolutions")}, Entry(R"(
    x = f32[1,16,6,6] parameter(0)
    k = f32[32,16,3,3] parameter(1)
    r = f32[1,32,6,6] convolution(x, k), window={size=3x3 pad=1_1x1_1}, dim_labels=bf01_oi01->bf01)"));
  EXPECT_TRUE(IsMatrixProduct(*Only(module, kConvolution)));
}

TEST(CanonicalizeSorts, SortsByIntegerKeysAlongTheLastDimension) {
  const Module module = After({PassNamed("canonicalize-sorts"), PassNamed("dce")}, Entry(R"(
    x = f32[9,3] parameter(0)
    r = f32[9,3] sort(x), dimensions={0}, to_apply=above)"));
  EXPECT_TRUE(IsKeySort(*Only(module, kSort)));
  EXPECT_THAT(Only(module, kSort)->dimensions, ElementsAre(1));
}

TEST(RotateShortAxes, PutsTheLongAxisLast) {
  const Module module = After({PassNamed("rotate-short-axes"), PassNamed("dce")}, Entry(R"(
    points = f32[64,3] parameter(0)
    from = f32[64,64,3] broadcast(points), dimensions={0,2}
    to = f32[64,64,3] broadcast(points), dimensions={1,2}
    products = f32[64,64,3] multiply(from, to)
    r = f32[64,64] reduce(products, zero), dimensions={2}, to_apply=sum)"));
  EXPECT_THAT(Only(module, kMultiply)->shape.dims(), ElementsAre(64, 3, 64));
}

TEST(SelectOneHots, SparesTheArrayOnlyWhereAPassFollows) {
  const std::string picked = R"(
      labels = s32[4,1] parameter(0)
      u = f32[4] parameter(1)
      total = f32[4,9] parameter(2)
      zeros = f32[4,9] broadcast(zero), dimensions={}
      hot = f32[4,9] scatter(zeros, labels, u), update_window_dims={}, inserted_window_dims={1},
        scatter_dims_to_operand_dims={1}, input_batching_dims={0},
        scatter_indices_batching_dims={0}, index_vector_dim=1, to_apply=sum
      )";
  ExpectRoot("select-one-hots", picked + "e = f32[4,9] abs(total) r = f32[4,9] add(e, hot)",
             "add(abs, select(compare(broadcast, iota), broadcast(add), broadcast))");
  EXPECT_FALSE(
      Changes(PassNamed("select-one-hots"), Entry(picked + "r = f32[4,9] add(total, hot)")));
}

TEST(SplitReductions, SplitsALongSum) {
  ExpectRoot("split-reductions",
             "x = f32[65536] parameter(0) r = f32[] reduce(x, one), dimensions={0}, to_apply=sum",
             "reduce(reduce(reshape(parameter(0)), constant(-0)), constant(1))");
}

std::string Histogram(int bins, int updates) {
  return absl::Substitute(R"(
    x = f32[$0] parameter(0) at = s32[$1,1] parameter(1) values = f32[$1] parameter(2)
    r = f32[$0] scatter(x, at, values), update_window_dims={}, inserted_window_dims={0},
        scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum)",
                          bins, updates);
}

TEST(SplitScatters, GivesEachPartOfAHistogramItsOwnBins) {
  ExpectRoot("split-scatters", Histogram(10, 20'000),
             "add(parameter(0), reduce(scatter(broadcast(constant(-0)), reshape(parameter(1)), "
             "reshape(parameter(2))), constant(-0)))");
}

TEST(SplitScatters, LeavesAFewUpdatesOfALargeArrayInPlace) {
  ExpectRoot("split-scatters", Histogram(100'000, 20'000),
             "scatter(parameter(0), parameter(1), parameter(2))");
}

TEST(NarrowPositions, CountsAnArgmaxIn32Bits) {
  const Module module = After({PassNamed("narrow-positions"), PassNamed("dce")}, R"(
    larger {
      a = f32[] parameter(0) i = s64[] parameter(1) b = f32[] parameter(2) j = s64[] parameter(3)
      greater = pred[] compare(a, b), direction=GT
      is_nan = pred[] compare(a, a), direction=NE
      wins = pred[] or(greater, is_nan)
      equal = pred[] compare(a, b), direction=EQ
      earlier = pred[] compare(i, j), direction=LT
      tie = pred[] and(equal, earlier)
      first = pred[] or(wins, tie)
      value = f32[] select(wins, a, b)
      position = s64[] select(first, i, j)
      ROOT both = (f32[], s64[]) tuple(value, position)
    }
    ENTRY main {
      x = f32[50] parameter(0)
      positions = s64[50] iota(), iota_dimension=0
      lowest = f32[] constant(-inf)
      zero = s64[] constant(0)
      ROOT best = (f32[], s64[]) reduce(x, positions, lowest, zero), dimensions={0}, to_apply=larger
    })");
  EXPECT_EQ(Only(module, kIota)->type(), ElementType::kS32);
}

TEST(ContractMultiplyAdds, ContractsAProductWithItsOnlyUser) {
  ExpectRoot("contract-multiply-adds",
             "x = f32[] parameter(0) m = f32[] multiply(x, x) r = f32[] add(m, one)",
             "multiply-add(parameter(0), parameter(0), constant(1))");
  ExpectRoot("contract-multiply-adds",
             "x = f32[] parameter(0) m = f32[] multiply(x, x) r = f32[] add(m, m)",
             "add(multiply, multiply)");
}

TEST(FuseLoops, MakesOneKernelOfAChainAndItsReduction) {
  const Module module = After({PassNamed("fuse-loops")}, Entry(R"(
    x = f32[20,30] parameter(0)
    t = f32[30,20] transpose(x), dimensions={1,0}
    m = f32[30,20] multiply(t, t)
    r = f32[30] reduce(m, zero), dimensions={1}, to_apply=sum)"));
  EXPECT_THAT(Only(module, kFusion), Is("fusion(parameter(0))"));
  EXPECT_EQ(AnalyzeStage(*RootOf(module)->called[0]).kind, StageKind::kReduce);
}

TEST(StageSharer, PassesInTheConstantsThatDiffer) {
  const Module module = After({PassNamed("fuse-loops")}, Entry(R"(
    x = f32[] parameter(0)
    two = f32[] constant(2)
    a = f32[] add(x, one)
    apart = f32[] all-reduce(a), replica_groups={}, to_apply=sum
    r = f32[] add(apart, two))"));
  EXPECT_THAT(RootOf(module),
              Is("fusion(all-reduce(fusion(parameter(0), constant(1))), constant(2))"));
}

TEST(AlternateBuffers, SparesAStencilItsCopy) {
  const Module module = After({PassNamed("fuse-loops"), PassNamed("alternate-buffers"),
                               PassNamed("schedule"), PassNamed("insert-copies")},
                              R"(
    test {
      s = (s32[], s32[8192]) parameter(0)
      i = s32[] get-tuple-element(s), index=0
      n = s32[] constant(5)
      ROOT more = pred[] compare(i, n), direction=LT
    }
    body {
      s = (s32[], s32[8192]) parameter(0)
      i = s32[] get-tuple-element(s), index=0
      x = s32[8192] get-tuple-element(s), index=1
      one = s32[] constant(1)
      j = s32[] add(i, one)
      shifted = s32[8192] pad(x, i), padding=1_-1
      y = s32[8192] add(x, shifted)
      ROOT t = (s32[], s32[8192]) tuple(j, y)
    }
    ENTRY main {
      x = s32[8192] parameter(0)
      zero = s32[] constant(0)
      first = (s32[], s32[8192]) tuple(zero, x)
      ROOT loop = (s32[], s32[8192]) while(first), condition=test, body=body
    })");
  for (const Instruction* copy : FindAll(module, kCopy)) EXPECT_EQ(copy->shape.rank(), 0);
  EXPECT_EQ(Count(*Only(module, kWhile)->called[0], kFusion), 4);
}

TEST(FuseTiles, RunsANormalisationTileByTile) {
  const Module module = After({PassNamed("fuse-loops"), PassNamed("fuse-tiles")}, Entry(R"(
    x = f32[256,256] parameter(0)
    rows = f32[256] reduce(x, zero), dimensions={1}, to_apply=sum
    wide = f32[256,256] broadcast(rows), dimensions={0}
    r = f32[256,256] divide(x, wide))"));
  ASSERT_TRUE(IsTiledFusion(*RootOf(module)));
  EXPECT_GT(RootOf(module)->attributes().tiling.count, 1);
  EXPECT_EQ(Count(*RootOf(module)->called[0], kFusion), 2);
}

TEST(PassManager, NamesThePassThatBrokeTheModule) {
  Module module = Parse(Entry("r = f32[] add(zero, one)"));
  const Pass careless = {"careless", +[](Module& m) -> absl::StatusOr<bool> {
                           m.entry()->root()->operands.pop_back();
                           return true;
                         }};
  const TargetDescription target = TestTarget();
  PassManager passes(target, {.verify = true});
  EXPECT_THAT(passes.Run(careless, module).status(),
              IsError(absl::StatusCode::kInternal, "careless"));
  EXPECT_THAT(passes.times(), SizeIs(1));
}

}  // namespace
}  // namespace hlod
