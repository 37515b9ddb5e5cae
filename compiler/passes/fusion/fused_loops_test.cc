// The passes that work on fusions.

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "compiler/memory/insert_copies.h"
#include "compiler/passes/fusion/alternate_buffers.h"
#include "compiler/passes/fusion/fuse_loops.h"
#include "compiler/testing/module_testing.h"

namespace hlod {
namespace {

TEST(StageSharer, PassesInWhatDiffers) {
  const Module module = After({FuseLoops}, R"(ENTRY main {
    x = f32[4,32] parameter(0)
    two = f32[] constant(2)
    three = f32[] constant(3)
    first = f32[4,8] slice(x), slice={[0:4], [0:8]}
    second = f32[4,8] slice(x), slice={[0:4], [16:24]}
    twos = f32[4,8] broadcast(two), dimensions={}
    threes = f32[4,8] broadcast(three), dimensions={}
    a = f32[4,8] multiply(first, twos)
    b = f32[4,8] multiply(second, threes)
    ROOT both = (f32[4,8], f32[4,8]) tuple(a, b)
  })");
  EXPECT_THAT(RootOf(module), Is("tuple(fusion(parameter(0), constant(2), constant(0)), "
                                 "fusion(parameter(0), constant(3), constant(16)))"));
}

TEST(StageSharer, GivesManyEqualFusionsOneComputation) {
  std::string text = "ENTRY main { x = f32[400] parameter(0)\n";
  std::string shapes;
  std::string results;
  for (int i = 0; i < 100; ++i) {
    // The last few differ from the rest in their comparison, which their structure does not show.
    absl::SubstituteAndAppend(&text,
                              R"(c$0 = f32[] constant($2) b$0 = f32[4] broadcast(c$0), dimensions={}
      s$0 = f32[4] slice(x), slice={[$0:$1]} r$0 = pred[4] compare(s$0, b$0), direction=$3
      )",
                              i, i + 4, i % 7 - 3.5 + i * 0.001, i < 97 ? "LT" : "GT");
    absl::StrAppend(&shapes, i == 0 ? "" : ", ", "pred[4]");
    absl::StrAppend(&results, i == 0 ? "r" : ", r", i);
  }
  const Module module =
      After({FuseLoops}, absl::StrCat(text, "ROOT all = (", shapes, ") tuple(", results, ") }"));
  EXPECT_EQ(Count(module, Opcode::kFusion), 100);
  EXPECT_EQ(Count(module, Opcode::kCompare), 64 + 1);
}

std::string Stencil(int trips) {
  return absl::StrCat(R"(
    test {
      state = (s32[], s32[100,100]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      limit = s32[] constant()",
                      trips, R"()
      ROOT more = pred[] compare(i, limit), direction=LT
    }
    body {
      state = (s32[], s32[100,100]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      one = s32[] constant(1)
      j = s32[] add(i, one)
      x = s32[100,100] get-tuple-element(state), index=1
      mirrored = s32[100,100] reverse(x), dimensions={0}
      y = s32[100,100] add(x, mirrored)
      ROOT next = (s32[], s32[100,100]) tuple(j, y)
    }
    ENTRY main {
      zero = s32[] constant(0)
      x = s32[100,100] parameter(0)
      start = (s32[], s32[100,100]) tuple(zero, x)
      ROOT done = (s32[], s32[100,100]) while(start), condition=test, body=body
    })");
}

TEST(AlternateBuffers, LeavesNoCopyInTheBody) {
  auto copies = [](const Module& module) {
    return Count(*Only(module, Opcode::kWhile)->called[0], Opcode::kCopy);
  };
  EXPECT_EQ(copies(After({FuseLoops, InsertCopies}, Stencil(6))), 1);
  for (const int trips : {6, 7}) {
    EXPECT_EQ(copies(After({FuseLoops, AlternateBuffers, InsertCopies}, Stencil(trips))), 0);
  }
}

}  // namespace
}  // namespace hlod
