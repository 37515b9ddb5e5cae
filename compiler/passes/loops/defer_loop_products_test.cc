#include "compiler/passes/loops/defer_loop_products.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/passes/loops/loop_testing.h"
#include "compiler/passes/loops/prune_loop_state.h"
#include "compiler/testing/module_testing.h"
#include "gtest/gtest.h"

namespace hlod {
namespace {

using enum Opcode;

// Adds an outer product to x in each iteration. `more` may define other values of the body.
std::string Accumulating(std::string_view trips, std::string_view more = "") {
  const std::string body = absl::StrCat(R"(
    row = f32[1,4] dynamic-slice(w, i, i), dynamic_slice_sizes={1,4}
    v = f32[4] reshape(row)
    u = f32[4] negate(v)
    product = f32[4,4] dot(u, v)
    term = f32[4,4] transpose(product), dimensions={1,0}
    next = f32[4,4] add(term, x) )",
                                        more);
  return absl::StrReplaceAll(CountedLoop(body, trips),
                             {{"4,4", "32,32"}, {"1,4", "1,32"}, {"[4]", "[32]"}});
}

TEST(DeferLoopProducts, TakesOneProductAfterTheLoop) {
  const Module module = After({DeferLoopProducts, PruneLoopState}, Accumulating("9"));
  EXPECT_THAT(RootOf(module), Is("add(parameter(0), transpose(dot))"));
  EXPECT_THAT(Only(module, kDot)->operand(0)->shape.dims(), testing::ElementsAre(9, 32));
  EXPECT_EQ(Count(*Only(module, kWhile)->called[0], kDynamicUpdateSlice), 2);
}

TEST(DeferLoopProducts, LeavesATotalThatTheLoopReads) {
  for (const std::string_view read : {"x", "next", "term", "product"}) {
    const std::string text =
        absl::StrReplaceAll(Accumulating("9", absl::StrCat("other = f32[4,4] negate(", read, ")")),
                            {{"tuple(j, next, w)", "tuple(j, next, other)"}});
    EXPECT_FALSE(Changes(DeferLoopProducts, text)) << read;
  }
}

TEST(DeferLoopProducts, LeavesShortLoopsAndThoseWhoseStacksWouldBeHuge) {
  EXPECT_FALSE(Changes(DeferLoopProducts, Accumulating("3")));
  EXPECT_FALSE(Changes(DeferLoopProducts, Accumulating("1000000")));
}

}  // namespace
}  // namespace hlod
