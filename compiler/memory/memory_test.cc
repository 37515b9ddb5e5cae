// Copies, schedules and buffers, on modules that went through the whole pipeline.

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/base/status_macros.h"
#include "compiler/memory/buffer_assignment.h"
#include "compiler/memory/deep_copy.h"
#include "compiler/memory/insert_copies.h"
#include "compiler/memory/pack.h"
#include "compiler/memory/schedule.h"
#include "compiler/passes/pipeline.h"
#include "compiler/testing/module_testing.h"
#include "gtest/gtest.h"

namespace hlod {
namespace {

using enum Opcode;

absl::StatusOr<bool> Pipeline(Module& module) {
  const TargetDescription target = TestTarget();
  PassManager passes(target, {.verify = true});
  HLOD_RETURN_IF_ERROR(RunPipeline(module, passes));
  return true;
}

int64_t CopiesOfArrays(const Computation& computation) {
  return std::ranges::count_if(computation.instructions(), [](const Instruction* each) {
    return each->opcode == kCopy && each->shape.rank() > 0;
  });
}

// Many trips over two arrays. `body` defines a1 and b1 from a, b and the counter i.
std::string LoopOf(std::string_view body, std::string_view header = "",
                   std::string_view first = "x, y") {
  const std::string text =
      absl::StrReplaceAll(R"(HloModule loop HEADER
    test {
      s = STATE parameter(0)
      i = s32[] get-tuple-element(s), index=0
      n = s32[] constant(51)
      ROOT more = pred[] compare(i, n), direction=LT
    }
    body {
      s = STATE parameter(0)
      i = s32[] get-tuple-element(s), index=0
      a = ARRAY get-tuple-element(s), index=1
      b = ARRAY get-tuple-element(s), index=2
      zero = s32[] constant(0)
      one = s32[] constant(1)
      j = s32[] add(i, one)
      BODY
      ROOT t = STATE tuple(j, a1, b1)
    }
    ENTRY main {
      x = ARRAY parameter(0)
      y = ARRAY parameter(1)
      zero = s32[] constant(0)
      first = STATE tuple(zero, FIRST)
      loop = STATE while(first), condition=test, body=body
      a = ARRAY get-tuple-element(loop), index=1
      b = ARRAY get-tuple-element(loop), index=2
      ROOT r = (ARRAY, ARRAY) tuple(a, b)
    })",
                          {{"BODY", body}, {"HEADER", header}, {"FIRST", first}});
  return absl::StrReplaceAll(
      text, {{"STATE", "(s32[], f32[64,64], f32[64,64])"}, {"ARRAY", "f32[64,64]"}});
}

constexpr std::string_view kDonateBoth = ", input_output_alias={ {0}: (0, {}), {1}: (1, {}) }";
constexpr std::string_view kUpdateRows = R"(
  row = f32[1,64] dynamic-slice(a, i, zero), dynamic_slice_sizes={1,64}
  twice = f32[1,64] add(row, row)
  a1 = ARRAY dynamic-update-slice(a, twice, i, zero)
  b1 = ARRAY dynamic-update-slice(b, row, i, zero))";

const Computation& BodyOf(const Module& module) { return *Only(module, kWhile)->called[0]; }

TEST(InsertCopies, ALoopThatUpdatesRowsCopiesOnlyItsArguments) {
  const Module module = After({Pipeline}, LoopOf(kUpdateRows));
  EXPECT_EQ(Count(BodyOf(module), kCopy), 0);
  EXPECT_EQ(CopiesOfArrays(*module.entry()), 2);
  EXPECT_EQ(CopiesOfArrays(*After({Pipeline}, LoopOf(kUpdateRows, kDonateBoth)).entry()), 0);
}

TEST(InsertCopies, StateThatStartsFromOneBufferIsCopiedOnce) {
  const Module module =
      After({Pipeline}, LoopOf(kUpdateRows, ", buffer_donor={ (0, {}) }", "x, x"));
  EXPECT_EQ(CopiesOfArrays(*module.entry()), 1);
}

TEST(InsertCopies, ASwapTakesThreeCopies) {
  const Module module =
      After({Pipeline}, LoopOf("a1 = ARRAY copy(b) b1 = ARRAY copy(a)", kDonateBoth));
  EXPECT_EQ(Count(BodyOf(module), kCopy), 3);
  EXPECT_EQ(CopiesOfArrays(*module.entry()), 0);
}

TEST(InsertCopies, ADonatedOptimiserStepTakesNone) {
  const Module module = After({Pipeline}, R"(
    HloModule step, buffer_donor={ (0, {}), (1, {}) }
    ENTRY main {
      weights = f32[100,100] parameter(0)
      momentum = f32[100,100] parameter(1)
      gradient = f32[100,100] parameter(2)
      half = f32[] constant(0.5)
      rate = f32[100,100] broadcast(half), dimensions={}
      kept = f32[100,100] multiply(momentum, rate)
      velocity = f32[100,100] add(kept, gradient)
      change = f32[100,100] multiply(velocity, rate)
      moved = f32[100,100] subtract(weights, change)
      ROOT r = (f32[100,100], f32[100,100]) tuple(moved, velocity)
    })");
  EXPECT_EQ(Count(module, kCopy), 0);
  EXPECT_EQ(module.donations().size(), 2);
  EXPECT_EQ(BufferAssignment(module).scratch_bytes(), 0);
}

TEST(InsertCopies, AStepWithANormTakesOneOnlyIfTheResultReadsTheOldArray) {
  for (const bool reads_old : {false, true}) {
    const Module module =
        After({Pipeline}, absl::StrCat(R"(
      HloModule step, buffer_donor={ (0, {}) }
      sum { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }
      ENTRY main {
        weights = f32[10,20] parameter(0)
        gradient = f32[10,20] parameter(1)
        moved = f32[10,20] subtract(weights, gradient)
        zero = f32[] constant(0)
        norm = f32[] reduce(moved, zero), dimensions={0,1}, to_apply=sum
        corner = f32[1,1] slice()",
                                       reads_old ? "weights" : "gradient", R"(), slice={[0:1],[0:1]}
        first = f32[] reshape(corner)
        total = f32[] add(norm, first)
        ROOT r = (f32[10,20], f32[]) tuple(moved, total)
      })"));
    EXPECT_EQ(Count(module, kCopy), reads_old ? 1 : 0);
  }
}

TEST(InsertCopies, EachResultGetsABufferOfItsOwn) {
  const Module module = After({InsertCopies}, R"(ENTRY main {
    x = f32[4] parameter(0)
    y = f32[4] negate(x)
    c = f32[4] constant({1, 2, 3, 4})
    ROOT r = (f32[4], f32[4], f32[4], f32[4]) tuple(y, y, x, c)
  })");
  EXPECT_THAT(RootOf(module), Is("tuple(negate, copy(negate), copy(parameter), copy(constant))"));
}

TEST(InsertCopies, AResultFromEitherOfTwoTuplesIsCopiedInEachBranch) {
  const Module module = After({InsertCopies}, R"(
    left { ROOT t = (f32[4], f32[4]) parameter(0) }
    right { ROOT t = (f32[4], f32[4]) parameter(0) }
    ENTRY main {
      p = pred[] parameter(0)
      a = (f32[4], f32[4]) parameter(1)
      b = (f32[4], f32[4]) parameter(2)
      ROOT r = (f32[4], f32[4]) conditional(p, a, b), true_computation=left, false_computation=right
    })");
  EXPECT_EQ(Count(*module.entry(), kCopy), 0);
  for (const Computation* branch : Only(module, kConditional)->called)
    EXPECT_EQ(Count(*branch, kCopy), 2);
}

TEST(InsertCopies, StateThatABranchLeavesAloneIsNotCopied) {
  const Module module = After({Pipeline}, LoopOf(R"(
    rare = pred[] compare(i, one), direction=EQ
    a1 = ARRAY conditional(rare, a, a), true_computation=renew, false_computation=keep
    b1 = ARRAY negate(b))",
                                                 R"(
    renew { x = ARRAY parameter(0) ROOT y = ARRAY add(x, x) }
    keep { ROOT x = ARRAY parameter(0) })"));
  for (const Instruction* each : FindAll(module, kConditional)) {
    for (const Computation* branch : each->called) EXPECT_EQ(CopiesOfArrays(*branch), 0);
  }
  EXPECT_EQ(CopiesOfArrays(*Only(module, kWhile)->called[0]), 0);
}

TEST(InsertCopies, AnUpdateIsInPlaceUnlessTheOldValueIsAResult) {
  auto copies = [](std::string_view other) {
    return Count(After({Pipeline}, absl::StrCat(R"(ENTRY main {
      x = f32[100] parameter(0)
      u = f32[2] parameter(1)
      i = s32[] parameter(2)
      old = f32[100] sine(x)
      new = f32[100] dynamic-update-slice(old, u, i)
      read = f32[100] negate(old)
      ROOT r = (f32[100], f32[100]) tuple(new, )",
                                                other, ") }")),
                 kCopy);
  };
  EXPECT_EQ(copies("read"), 0);
  EXPECT_EQ(copies("old"), 1);
}

TEST(DeepCopy, CopiesTheChosenLeaves) {
  const Module module = Parse("ENTRY main { ROOT t = (f32[], (f32[], s32[])) parameter(0) }");
  Builder builder(*module.entry());
  EXPECT_THAT(ValueOf(DeepCopy(builder, module.entry()->root(), {false, true, false})),
              Is("tuple(get-tuple-element, tuple(copy(get-tuple-element), get-tuple-element))"));
  EXPECT_THAT(DeepCopy(builder, module.entry()->root(), {true, true}).status(),
              IsError(absl::StatusCode::kInvalidArgument, ""));
}

TEST(Schedule, FinishesOneChainBeforeItStartsTheNext) {
  std::string text = "ENTRY main { x = f32[] parameter(0)\n";
  for (int i = 0; i < 4; ++i)
    absl::StrAppend(&text, "big", i, " = f32[1024] broadcast(x), dimensions={}\n");
  for (int i = 0; i < 4; ++i)
    absl::StrAppend(&text, "s", i, " = f32[1] slice(big", i, "), slice={[0:1]}\n");
  absl::StrAppend(&text, "ROOT r = (f32[1], f32[1], f32[1], f32[1]) tuple(s0, s1, s2, s3) }");
  EXPECT_EQ(BufferAssignment(Parse(text)).scratch_bytes(), 4 * 4096);
  EXPECT_EQ(BufferAssignment(After({Schedule}, text)).scratch_bytes(), 4096);
}

TEST(BufferAssignment, ATemporaryBorrowsAResultThatIsNotYetWritten) {
  const Module module = Parse(R"(ENTRY main {
    x = f32[] parameter(0)
    early = f32[1024] broadcast(x), dimensions={}
    small = f32[1] slice(early), slice={[0:1]}
    ROOT late = f32[1,1024] broadcast(small), dimensions={0}
  })");
  const BufferAssignment assignment(module);
  EXPECT_EQ(assignment.LocationOf(assignment.BufferOf(Named(module, "early"))).space,
            Location::Space::kResult);
  EXPECT_LE(assignment.scratch_bytes(), kPackAlignment);
}

TEST(Pack, NeverOverlapsBlocksThatAreLiveTogether) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  auto below = [&](int limit) { return static_cast<int64_t>(random() % limit); };
  std::vector<Lifetime> blocks;
  for (int i = 0; i < 400; ++i) {
    const int64_t start = below(200);
    blocks.push_back({1 + below(5000), start, start + below(20)});
  }
  const std::vector<SpareRoom> rooms = {{8000, 50}, {3000, 150}};
  const Packing packing = Pack(blocks, rooms);
  for (size_t i = 0; i < blocks.size(); ++i) {
    const auto [room, offset] = packing.places[i];
    EXPECT_LE(offset + blocks[i].bytes,
              room == Packing::kArena ? packing.arena_bytes : rooms[room].bytes);
    if (room != Packing::kArena) EXPECT_LT(blocks[i].end, rooms[room].taken_at);
    for (size_t j = 0; j < i; ++j) {
      const Packing::Place other = packing.places[j];
      if (other.room != room || blocks[i].end < blocks[j].start || blocks[j].end < blocks[i].start)
        continue;
      EXPECT_TRUE(offset + blocks[i].bytes <= other.offset ||
                  other.offset + blocks[j].bytes <= offset);
    }
  }
}

}  // namespace
}  // namespace hlod
