#include "compiler/passes/loops/stacks.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/hlo/custom_calls.h"
#include "compiler/passes/expand/expand_custom_calls.h"
#include "compiler/passes/loops/loop_testing.h"
#include "compiler/passes/loops/prune_loop_state.h"
#include "compiler/testing/module_testing.h"
#include "gtest/gtest.h"

namespace hlod {
namespace {

using enum Opcode;

constexpr PassTuning kAnySize = {.loops = {.min_unfilled_bytes = 1}};

constexpr std::string_view kFixedRow = "top = f32[1,4] slice(w), slice={[0:1], [0:4]}";
constexpr std::string_view kChangingRow =
    "top = f32[1,4] dynamic-slice(w, i, i), dynamic_slice_sizes={1,4}";

// Writes the negation of `top` into x, at the row `at`.
std::string Stacking(std::string_view top, std::string_view at = "at = s32[] convert(i)",
                     std::string_view trips = "4") {
  return CountedLoop(absl::StrCat("three = s32[] constant(3)\n", top, "\n", at, R"(
    row = f32[1,4] negate(top)
    next = f32[4,4] dynamic-update-slice(x, row, at, one))"),
                     trips);
}

bool IsLeftUnfilled(std::string_view text) {
  return Count(After({AllocateStacks}, text, kAnySize), kCustomCall) > 0;
}

TEST(BroadcastInvariantStacks, WorksInBothDirections) {
  for (const char* at : {"at = s32[] subtract(j, one)", "at = s32[] subtract(three, i)"}) {
    const Module module =
        After({BroadcastInvariantStacks, PruneLoopState}, Stacking(kFixedRow, at));
    EXPECT_THAT(RootOf(module), Is("broadcast(reshape(negate(slice(parameter(1)))))")) << at;
    EXPECT_EQ(Count(module, kDynamicUpdateSlice), 0);
  }
  EXPECT_FALSE(Changes(BroadcastInvariantStacks, Stacking(kChangingRow)));
}

TEST(AllocateStacks, StartsFromUnfilledMemory) {
  const Module module = After({AllocateStacks}, Stacking(kChangingRow), kAnySize);
  EXPECT_TRUE(IsAllocation(*Only(module, kWhile)->operand(0)->operand(1)));
}

TEST(Stacks, NeedEveryRowToBeWritten) {
  for (const std::string& text : {
           Stacking(kFixedRow, "at = s32[] convert(i)", "3"),
           Stacking(kFixedRow, "at = s32[] convert(j)"),
           Stacking(kFixedRow, "at = s32[] add(i, i)"),
           Stacking(kFixedRow, "at = s32[] and(i, one)"),
           Stacking(kFixedRow, "wrapped = s2[] convert(i) at = s32[] convert(wrapped)"),
           absl::StrReplaceAll(Stacking(kFixedRow), {{"f32[1,4]", "f32[1,3]"}, {"0:4", "0:3"}}),
       }) {
    EXPECT_FALSE(Changes(BroadcastInvariantStacks, text)) << text;
    EXPECT_FALSE(IsLeftUnfilled(text)) << text;
  }
}

TEST(Stacks, AreNotReadInTheLoop) {
  EXPECT_FALSE(IsLeftUnfilled(Stacking("top = f32[1,4] slice(x), slice={[3:4], [0:4]}")));
  EXPECT_FALSE(IsLeftUnfilled(
      absl::StrReplaceAll(Stacking(kFixedRow), {{"tuple(j, next, w)", "tuple(j, next, next)"}})));
}

TEST(Stacks, AClientGetsZerosForUnfilledMemory) {
  const Module module = After({ExpandCustomCalls}, R"(
    ENTRY main { ROOT x = f32[9] custom-call(), custom_call_target="AllocateBuffer" })");
  EXPECT_THAT(RootOf(module), Is("broadcast(constant(0))"));
}

}  // namespace
}  // namespace hlod
