#include "compiler/kernel/builder.h"

#include <algorithm>
#include <utility>

#include "compiler/kernel/operators.h"
#include "gtest/gtest.h"

namespace hlod::kernel {
namespace {

class BuilderTest : public testing::Test {
 protected:
  Value Int(int64_t value) { return builder_.Bits(Type::kS64, value); }
  Value LoadFloat() { return builder_.Load(Type::kF32, buffer_, Int(0)); }
  void Repeat(absl::FunctionRef<void(Value)> body) { builder_.For(Int(0), Int(8), 8, body); }

  Builder builder_{{}};
  BufferId buffer_ = builder_.Argument(0, 64);
};

TEST_F(BuilderTest, FoldsIntegersWithWrapAround) {
  EXPECT_EQ((builder_.Bits(Type::kS32, INT32_MAX) + 1).constant(), INT32_MIN);
  EXPECT_EQ((builder_.Begin() * 1 + 0).id, builder_.Begin().id);
  EXPECT_EQ((builder_.Begin() * 0).constant(), 0);
}

// -0 + 0 is 0, and NaN * 0 is NaN.
TEST_F(BuilderTest, LeavesFloatIdentitiesThatDoNotAlwaysHold) {
  const Value x = LoadFloat();
  EXPECT_EQ((x + 0).node().op, Op::kAdd);
  EXPECT_EQ((x * 0).node().op, Op::kMul);
}

TEST_F(BuilderTest, SharesLoadsOnlyBetweenFences) {
  const Value first = LoadFloat();
  EXPECT_EQ(LoadFloat().id, first.id);
  builder_.Fence();
  EXPECT_NE(LoadFloat().id, first.id);
}

TEST_F(BuilderTest, HoistsOutOfLoopsButNotOutOfBranches) {
  const Value outside = builder_.Begin();
  Repeat([&](Value index) {
    EXPECT_EQ(builder_.DepthOf(outside * 3), 0);
    EXPECT_EQ(builder_.DepthOf(index * 3), 1);
    builder_.If(index < outside, 0.5, [&] { EXPECT_EQ(builder_.DepthOf(Int(100) / outside), 2); });
  });
}

TEST_F(BuilderTest, DoesNotReuseAValueOfAClosedBlock) {
  const Value x = builder_.Begin();
  Value inside;
  builder_.If(x < 5, 0.5, [&] { inside = x * 7; });
  EXPECT_FALSE(builder_.IsAvailable(inside));
  EXPECT_TRUE(builder_.IsAvailable(x * 7));
}

TEST_F(BuilderTest, DropsWhatNoStoreNeeds) {
  const Value x = LoadFloat();
  builder_.Apply(Op::kSqrt, Type::kF32, x);
  builder_.Store(buffer_, Int(1), 0, x * x);
  const Kernel kernel = std::move(builder_).Finish(1);
  auto count = [&](Op op) {
    return std::ranges::count(kernel.blocks[0].nodes, op,
                              [&](int32_t id) { return kernel.nodes[id].op; });
  };
  EXPECT_EQ(count(Op::kMul), 1);
  EXPECT_EQ(count(Op::kSqrt), 0);
}

}  // namespace
}  // namespace hlod::kernel
