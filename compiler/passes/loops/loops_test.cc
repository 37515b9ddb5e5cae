// The passes that change loops and branches.

#include <string>

#include "absl/strings/str_replace.h"
#include "compiler/analysis/loop_analysis.h"
#include "compiler/passes/loops/fold_known_values.h"
#include "compiler/passes/loops/hoist_loop_invariants.h"
#include "compiler/passes/loops/loop_rewrite.h"
#include "compiler/passes/loops/loop_testing.h"
#include "compiler/passes/loops/map_loops.h"
#include "compiler/passes/loops/prune_loop_state.h"
#include "compiler/passes/loops/remove_short_loops.h"
#include "compiler/passes/loops/sink_loop_constants.h"
#include "compiler/passes/loops/unroll_loops.h"
#include "compiler/passes/simplify/eliminate_dead_code.h"
#include "compiler/testing/module_testing.h"
#include "gtest/gtest.h"

namespace hlod {
namespace {

using enum Opcode;
using testing::ElementsAre;

constexpr std::string_view kAddW = "next = f32[4,4] add(x, w)";

const Computation& BodyOf(const Module& module) { return *Only(module, kWhile)->called[0]; }
const Instruction* NextX(const Module& module) { return BodyOf(module).root()->operand(1); }
const Instruction* FirstState(const Module& module) { return Only(module, kWhile)->operand(0); }

TEST(LoopAnalysis, FindsPassedThroughElements) {
  const Module module = Parse(CountedLoop(kAddW));
  EXPECT_THAT(PassedThroughElements(*Only(module, kWhile)), ElementsAre(false, false, true));
  EXPECT_EQ(TripCount(*Only(module, kWhile)), 3);
}

TEST(LoopAnalysis, CountsTripsAsTheCounterWouldRun) {
  for (const int direction : {0, 1, 2, 3, 4, 5}) {
    for (int first = -8; first < 8; ++first) {
      for (int bound = -8; bound < 8; ++bound) {
        for (int step = -8; step < 8; ++step) {
          auto holds = [&](int i) {
            const bool results[] = {i == bound, i != bound, i<bound, i <= bound, i> bound,
                                    i >= bound};
            return results[direction];
          };
          std::optional<int64_t> trips = 0;
          for (int i = first; trips && holds(i); i += step) {
            const bool wraps = i + step < -8 || i + step > 7;
            trips =
                step == 0 || (wraps && direction != 0) ? std::nullopt : std::optional(*trips + 1);
          }
          const CounterTest test = {.type = ElementType::kS4,
                                    .step = step,
                                    .direction = static_cast<Direction>(direction)};
          ASSERT_EQ(test.Trips(first, bound), trips)
              << direction << " " << first << " " << bound << " " << step;
        }
      }
    }
  }
}

constexpr std::string_view kInfeedLoop = R"(
  test {
    s = (s32[], token[]) parameter(0)
    t = token[] get-tuple-element(s), index=1
    fed = (pred[], token[]) infeed(t)
    ROOT more = pred[] get-tuple-element(fed), index=0
  }
  body { ROOT s = (s32[], token[]) parameter(0) }
  ENTRY main {
    x = s32[] parameter(0)
    t = token[] after-all()
    first = (s32[], token[]) tuple(x, t)
    ROOT loop = (s32[], token[]) while(first), condition=test, body=body
  })";

TEST(Loop, WideningLeavesOneLoopThoughItHasSideEffects) {
  const PassFunction widen = +[](Module& module) -> absl::StatusOr<bool> {
    return RewriteLoops(module, LoopOrder::kInnerFirst, [](Loop& loop) {
      loop.Widen({loop.outside().Int(ElementType::kU8, 7)});
      return true;
    });
  };
  const Module module = AfterUninterpreted({widen}, kInfeedLoop);
  EXPECT_THAT(Only(module, kWhile), Is("while(tuple(parameter(0), after-all, constant(7)))"));
  EXPECT_EQ(Count(module, kInfeed), 1);
  EXPECT_THAT(PassedThroughElements(*Only(module, kWhile)), ElementsAre(true, true, true));
  EXPECT_THAT(RootOf(module), Is("tuple(parameter(0), get-tuple-element(while, 1))"));
}

TEST(PruneLoopState, KeepsWhatSideEffectsNeed) {
  EXPECT_THAT(Only(AfterUninterpreted({PruneLoopState}, kInfeedLoop), kWhile),
              Is("while(tuple(after-all))"));
}

TEST(PruneLoopState, DropsAnInvariantThatNothingReads) {
  const Module module = After({PruneLoopState}, CountedLoop("next = f32[4,4] add(x, x)"));
  EXPECT_THAT(FirstState(module), Is("tuple(constant(0), parameter(0))"));
  EXPECT_FALSE(Changes(PruneLoopState, CountedLoop(kAddW)));
}

TEST(PruneLoopState, FlattensMergesAndDropsDeadCycles) {
  const Module module = After(
      {PruneLoopState}, absl::StrReplaceAll(R"(
    test {
      s = STATE parameter(0)
      i = s32[] get-tuple-element(s), index=0
      n = s32[] constant(4)
      ROOT more = pred[] compare(i, n), direction=LT
    }
    body {
      s = STATE parameter(0)
      i = s32[] get-tuple-element(s), index=0
      k = s32[] get-tuple-element(s), index=1
      pair = (s32[], s32[]) get-tuple-element(s), index=2
      total = s32[] get-tuple-element(s), index=3
      a = s32[] get-tuple-element(pair), index=0
      b = s32[] get-tuple-element(pair), index=1
      one = s32[] constant(1)
      i1 = s32[] add(i, one)
      k1 = s32[] add(one, k)
      swapped = (s32[], s32[]) tuple(b, a)
      total1 = s32[] add(total, k)
      ROOT t = STATE tuple(i1, k1, swapped, total1)
    }
    ENTRY main {
      pair = (s32[], s32[]) parameter(0)
      x = s32[] parameter(1)
      zero = s32[] constant(0)
      first = STATE tuple(zero, zero, pair, x)
      loop = STATE while(first), condition=test, body=body
      k = s32[] get-tuple-element(loop), index=1
      total = s32[] get-tuple-element(loop), index=3
      ROOT both = (s32[], s32[]) tuple(k, total)
    })",
                                            {{"STATE", "(s32[], s32[], (s32[], s32[]), s32[])"}}));
  EXPECT_THAT(FirstState(module), Is("tuple(constant(0), parameter(1))"));
  EXPECT_THAT(RootOf(module),
              Is("tuple(get-tuple-element(while, 0), get-tuple-element(while, 1))"));
}

TEST(HoistLoopInvariants, HoistsAChainAsOneValue) {
  const Module module = After({HoistLoopInvariants, PruneLoopState}, CountedLoop(R"(
    wt = f32[4,4] transpose(w), dimensions={1,0}
    e = f32[4,4] multiply(wt, w)
    next = f32[4,4] add(x, e))"));
  EXPECT_THAT(FirstState(module),
              Is("tuple(_, _, multiply(transpose(parameter(1)), parameter(1)))"));
  EXPECT_THAT(NextX(module), Is("add(_, get-tuple-element(parameter, 2))"));
}

TEST(HoistLoopInvariants, HoistsAReductionButNotItsBroadcast) {
  const Module module = After({HoistLoopInvariants}, CountedLoop(R"(
    z = f32[] constant(0)
    rows = f32[4] reduce(w, z), dimensions={1}, to_apply=sum
    wide = f32[4,4] broadcast(rows), dimensions={0}
    next = f32[4,4] add(x, wide))"));
  EXPECT_THAT(FirstState(module), Is("tuple(_, _, _, reduce(parameter(1), constant(0)))"));
  EXPECT_THAT(NextX(module), Is("add(_, broadcast(get-tuple-element(parameter, 3)))"));
}

TEST(HoistLoopInvariants, LeavesWhatFusesForFreeAndSideEffects) {
  EXPECT_FALSE(Changes(HoistLoopInvariants, CountedLoop(R"(
    rows = f32[4,4] iota(), iota_dimension=0
    c = f32[] constant(2)
    twos = f32[4,4] broadcast(c), dimensions={}
    pattern = f32[4,4] multiply(rows, twos)
    noise = f32[4,4] rng(c, c), distribution=rng_normal
    both = f32[4,4] add(pattern, noise)
    next = f32[4,4] add(x, both))")));
}

TEST(SinkLoopConstants, MovesASplatIntoTheBody) {
  const std::string text = CountedLoop(kAddW, "3", R"(
    c = f32[] constant(2)
    start = f32[4,4] broadcast(c), dimensions={})");
  const Module module = After({SinkLoopConstants, SinkLoopConstants, PruneLoopState}, text);
  EXPECT_THAT(NextX(module), Is("add(_, broadcast(constant(2)))"));
  EXPECT_THAT(FirstState(module), Is("tuple(_, _)"));
  EXPECT_FALSE(Changes(SinkLoopConstants, CountedLoop(kAddW)));
}

TEST(SinkLoopConstants, CarriesTheSourceOfABroadcast) {
  const Module module = After({SinkLoopConstants, PruneLoopState}, CountedLoop(kAddW, "3", R"(
    row = f32[4] parameter(1)
    start = f32[4,4] broadcast(row), dimensions={1})"));
  EXPECT_THAT(NextX(module), Is("add(_, broadcast(get-tuple-element(parameter, 2)))"));
  EXPECT_THAT(FirstState(module), Is("tuple(_, _, parameter(1))"));
}

TEST(RemoveShortLoops, RemovesLoopsOfNoTripOrOne) {
  EXPECT_THAT(RootOf(After({RemoveShortLoops}, CountedLoop(kAddW, "0"))), Is("parameter(0)"));
  const Module once = After({RemoveShortLoops}, CountedLoop(kAddW, "1"));
  EXPECT_THAT(RootOf(once), Is("add(parameter(0), parameter(1))"));
  EXPECT_EQ(Count(once, kWhile), 0);
  EXPECT_FALSE(Changes(RemoveShortLoops, CountedLoop(kAddW, "2")));
}

TEST(UnrollLoops, WritesOutAFewCheapTrips) {
  const Module module = After({UnrollLoops, PruneLoopState}, CountedLoop(kAddW, "3"));
  EXPECT_EQ(Count(module, kWhile), 0);
  EXPECT_EQ(Count(module, kAdd), 6);
  EXPECT_FALSE(Changes(UnrollLoops, CountedLoop(kAddW, "1000")));
}

TEST(MapLoops, RunsAMaskedLoopOnEachElement) {
  const Module module = After({MapLoops, EliminateDeadCode}, R"(
    either { a = pred[] parameter(0) b = pred[] parameter(1) ROOT c = pred[] or(a, b) }
    test {
      s = (s32[16]) parameter(0)
      x = s32[16] get-tuple-element(s), index=0
      limit = s32[] constant(100)
      limits = s32[16] broadcast(limit), dimensions={}
      active = pred[16] compare(x, limits), direction=LT
      no = pred[] constant(false)
      ROOT any = pred[] reduce(active, no), dimensions={0}, to_apply=either
    }
    body {
      s = (s32[16]) parameter(0)
      x = s32[16] get-tuple-element(s), index=0
      limit = s32[] constant(100)
      limits = s32[16] broadcast(limit), dimensions={}
      active = pred[16] compare(x, limits), direction=LT
      twice = s32[16] add(x, x)
      next = s32[16] select(active, twice, x)
      ROOT t = (s32[16]) tuple(next)
    }
    ENTRY main {
      x = s32[16] parameter(0)
      first = (s32[16]) tuple(x)
      ROOT loop = (s32[16]) while(first), condition=test, body=body
    })");
  EXPECT_THAT(RootOf(module), Is("tuple(map(parameter(0)))"));
  EXPECT_EQ(Only(module, kWhile)->shape.ToString(), "(s32[])");
}

std::string IndexedBy(std::string_view index, std::string_view trips = "4") {
  return CountedLoop(absl::StrReplaceAll(R"(
    zero = s32[] constant(0)
    three = s32[] constant(3)
    INDEX
    row = f32[1,4] dynamic-slice(w, k, zero), dynamic_slice_sizes={1,4}
    next = f32[4,4] dynamic-update-slice(x, row, i, zero))",
                                         {{"INDEX", index}}),
                     trips);
}

const Instruction* IndexAfterFolding(const Module& module) {
  return Only(module, kDynamicSlice)->operand(1);
}

TEST(FoldKnownValues, DropsTheWrapOfACounterThatIsNeverNegative) {
  const Module module = After({FoldKnownValues}, IndexedBy(R"(
    negative = pred[] compare(i, zero), direction=LT
    wrapped = s32[] add(i, three)
    k = s32[] select(negative, wrapped, i))"));
  EXPECT_THAT(IndexAfterFolding(module), Is("get-tuple-element(parameter, 0)"));
}

TEST(FoldKnownValues, DropsOnlyTheBoundsOfAClampThatHold) {
  constexpr std::string_view kClamped = "k = s32[] clamp(zero, i, three)";
  EXPECT_THAT(IndexAfterFolding(After({FoldKnownValues}, IndexedBy(kClamped, "4"))),
              Is("get-tuple-element(parameter, 0)"));
  EXPECT_THAT(IndexAfterFolding(After({FoldKnownValues}, IndexedBy(kClamped, "5"))),
              Is("minimum(get-tuple-element, constant(3))"));
}

TEST(FoldKnownValues, KeepsAClampOfWhatMayWrapAround) {
  EXPECT_FALSE(Changes(FoldKnownValues, IndexedBy(R"(
    large = s32[] constant(2147483646)
    sum = s32[] add(i, large)
    k = s32[] maximum(sum, zero))")));
}

std::string Branching(std::string_view selector) {
  return absl::StrReplaceAll(
      R"(
    a { x = f32[2] parameter(0) ROOT y = f32[2] negate(x) }
    b { x = f32[2] parameter(0) ROOT y = f32[2] add(x, x) }
    ENTRY main {
      x = f32[2] parameter(0)
      n = u8[] parameter(1)
      SELECTOR
      ROOT c = f32[2] conditional(p, x, x), BRANCHES
    })",
      {{"SELECTOR", selector},
       {"BRANCHES", selector.starts_with("p = pred") ? "true_computation=a, false_computation=b"
                                                     : "branch_computations={a, b}"}});
}

TEST(FoldKnownValues, TakesTheBranchThatRangesDecide) {
  auto folded = [](std::string_view selector) {
    return After({FoldKnownValues}, Branching(selector));
  };
  EXPECT_THAT(RootOf(folded("p = pred[] constant(true)")), Is("negate(parameter(0))"));
  EXPECT_THAT(RootOf(folded("p = s32[] constant(0)")), Is("negate"));
  EXPECT_THAT(RootOf(folded("p = s32[] constant(-1)")), Is("add"));
  EXPECT_THAT(RootOf(folded(R"(wide = s32[] convert(n)
                               one = s32[] constant(1)
                               p = s32[] add(wide, one))")),
              Is("add"));
  EXPECT_FALSE(Changes(FoldKnownValues, Branching("p = s32[] convert(n)")));
}

}  // namespace
}  // namespace hlod
