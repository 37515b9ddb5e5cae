// The analyses of where values flow, and the graphs that they rest on.

#include "compiler/analysis/dataflow.h"

#include "compiler/analysis/alias_analysis.h"
#include "compiler/analysis/call_graph.h"
#include "compiler/analysis/ordered_graph.h"
#include "compiler/analysis/shared_computations.h"
#include "compiler/analysis/use_table.h"
#include "compiler/testing/module_testing.h"
#include "gtest/gtest.h"

namespace hlod {
namespace {

using testing::ElementsAre;
using testing::SizeIs;

constexpr std::string_view kLoop = R"(
  test { s = (f32[4], f32[4]) parameter(0) ROOT stop = pred[] constant(false) }
  body {
    s = (f32[4], f32[4]) parameter(0)
    carried = f32[4] get-tuple-element(s), index=0
    passed = f32[4] get-tuple-element(s), index=1
    next = f32[4] add(carried, passed)
    ROOT t = (f32[4], f32[4]) tuple(next, passed)
  }
  ENTRY main {
    x = f32[4] parameter(0)
    start = f32[4] negate(x)
    fixed = f32[4] multiply(x, x)
    first = (f32[4], f32[4]) tuple(start, fixed)
    loop = (f32[4], f32[4]) while(first), condition=test, body=body
    last = f32[4] get-tuple-element(loop), index=0
    ROOT square = f32[2,2] reshape(last)
  })";

TEST(Dataflow, ForwardsValuesThroughTuplesReshapesAndLoops) {
  const Module module = Parse(kLoop);
  const Dataflow dataflow(module);
  auto value = [&](std::string_view name) { return dataflow.ValuesOf(Named(module, name))[0]; };
  EXPECT_THAT(dataflow.ValuesOf(Named(module, "loop")),
              ElementsAre(value("square"), value("fixed")));
  EXPECT_NE(value("last"), value("start"));
  EXPECT_EQ(dataflow.OriginOf(value("last")), value("start"));
  EXPECT_EQ(dataflow.ArgumentFor(value("passed")), value("fixed"));
  EXPECT_THAT(dataflow.OverwritesOf(Named(module, "loop")), SizeIs(1));
}

TEST(AliasAnalysis, GivesALoopsStateOneBufferThatLeavesTheModule) {
  const Module module = Parse(kLoop);
  const Dataflow dataflow(module);
  const AliasAnalysis aliases(module, dataflow);
  auto buffer = [&](std::string_view name) {
    return aliases.BufferOf(dataflow.ValuesOf(Named(module, name))[0]);
  };
  for (const char* name : {"carried", "next", "square"}) EXPECT_EQ(buffer(name), buffer("start"));
  EXPECT_NE(buffer("fixed"), buffer("start"));
  EXPECT_TRUE(aliases.buffers()[buffer("start")].leaves_module);
  EXPECT_FALSE(aliases.buffers()[buffer("fixed")].leaves_module);
  EXPECT_GE(aliases.buffers()[buffer("fixed")].end, aliases.TimeOf(Named(module, "loop")).end)
      << "The next trip reads it again.";
}

TEST(UseTable, ListsEachUserOnce) {
  const Module module = Parse(kLoop);
  EXPECT_THAT(UseTable(*module.entry()).UsersOf(Named(module, "x")),
              ElementsAre(Is("negate"), Is("multiply")));
}

TEST(CallGraph, SeesSideEffectsAndSharingThroughCalls) {
  const Module module = Parse(R"(
    draw { a = f32[] parameter(0) ROOT r = f32[] rng(a, a), distribution=rng_normal }
    outer { a = f32[] parameter(0) ROOT r = f32[] call(a), to_apply=draw }
    pure { a = f32[] parameter(0) ROOT r = f32[] negate(a) }
    ENTRY main {
      x = f32[] parameter(0)
      once = f32[] call(x), to_apply=outer
      twice = f32[] call(once), to_apply=outer
      ROOT mapped = f32[] map(twice), dimensions={}, to_apply=pure
    })");
  EXPECT_TRUE(SideEffects(module).Has(*Named(module, "once")));
  EXPECT_FALSE(SideEffects(module).Has(*RootOf(module)));
  EXPECT_THAT(ControlComputations(module), SizeIs(3));
  EXPECT_THAT(SharedComputations(module.PostOrder()), SizeIs(2));
}

TEST(OrderedGraph, RefusesCyclesAndStaysOrdered) {
  OrderedGraph graph(4);
  EXPECT_TRUE(graph.TryAddEdge(0, 1));
  EXPECT_TRUE(graph.TryAddEdge(1, 2));
  EXPECT_TRUE(graph.TryAddEdge(3, 0));
  EXPECT_LT(graph.RankOf(3), graph.RankOf(0));
  EXPECT_FALSE(graph.TryAddEdge(2, 3));
  EXPECT_FALSE(graph.TryMerge(0, 2));
  EXPECT_TRUE(graph.TryMerge(0, 1));
  EXPECT_TRUE(graph.TryMerge(0, 2));
  EXPECT_EQ(graph.Find(1), graph.Find(2));
}

}  // namespace
}  // namespace hlod
