// The passes that work on fusions.

#include <string>

#include "absl/strings/str_cat.h"
#include "compiler/memory/insert_copies.h"
#include "compiler/passes/alternate_buffers.h"
#include "compiler/passes/fuse_loops.h"
#include "compiler/passes/share_stages.h"
#include "compiler/testing/module_testing.h"

namespace hlod {
namespace {

TEST(ShareStages, PassesInWhatDiffers) {
  const Module module = After({FuseLoops, ShareStages}, R"(ENTRY main {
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
