// Each claim of the index algebra is checked against the emitted nodes, at every point of its
// loops.

#include "compiler/kernel/index.h"

#include <functional>
#include <map>
#include <random>
#include <vector>

#include "gmock/gmock.h"

namespace hlod::kernel {
namespace {

// The values of the loop indices, by node, and a lane.
struct Point {
  std::map<int32_t, int64_t> indices;
  int lane = 0;
};

int64_t Wrapped(Type type, int64_t x) {
  if (type == Type::kS32) return static_cast<int32_t>(x);
  return type == Type::kU32 ? static_cast<uint32_t>(x) : x;
}

int64_t Evaluate(const Kernel& kernel, int32_t id, const Point& point) {
  const Node& node = kernel.nodes[id];
  auto x = [&](int i) { return Evaluate(kernel, node.operands[i], point); };
  auto bits = [&](int i) { return static_cast<uint64_t>(x(i)); };
  auto result = [&](uint64_t value) { return Wrapped(node.type, static_cast<int64_t>(value)); };
  switch (node.op) {
    case Op::kConstant:
      return result(node.immediate);
    case Op::kLane:
      return point.lane;
    case Op::kBegin:
    case Op::kLoopIndex:
      return point.indices.at(id);
    case Op::kSplat:
    case Op::kBitcast:
    case Op::kCast:
      return result(bits(0));
    case Op::kAdd:
      return result(bits(0) + bits(1));
    case Op::kSub:
      return result(bits(0) - bits(1));
    case Op::kMul:
      return result(bits(0) * bits(1));
    case Op::kDiv:
      return result(bits(0) / bits(1));
    case Op::kShl:
      return result(bits(0) << bits(1));
    case Op::kShr:
      return result(bits(0) >> bits(1));
    case Op::kAnd:
      return result(bits(0) & bits(1));
    case Op::kLt:
      return x(0) < x(1) ? 1 : 0;
    case Op::kLe:
      return x(0) <= x(1) ? 1 : 0;
    case Op::kSelect:
      return x(0) != 0 ? x(1) : x(2);
    default:
      ADD_FAILURE() << "index arithmetic has the operation " << static_cast<int>(node.op);
      return 0;
  }
}

// Within two loops, of 6 and 5 iterations, and with 4 lanes. The parameter is has_wide_integers.
class IndexTest : public testing::TestWithParam<bool> {
 protected:
  void InLoops(const std::function<void()>& body) {
    algebra_.For(6, [&](const Index& i) {
      algebra_.For(5, [&](const Index& j) {
        i_ = i;
        j_ = j;
        lane_ = algebra_.Lane(4);
        body();
      });
    });
  }

  std::vector<Point> Points() const {
    std::vector<Point> points;
    for (int n = 0; n < 6 * 5 * 4; ++n)
      points.push_back({{{i_.terms[0].first, n / 20}, {j_.terms[0].first, n / 4 % 5}}, n % 4});
    return points;
  }

  int64_t At(int32_t node, const Point& point) const {
    return Evaluate(builder_.kernel(), node, point);
  }

  int64_t At(const Index& index, const Point& point) const {
    int64_t value = index.constant;
    for (const auto& [atom, factor] : index.terms) value += factor * At(atom, point);
    return value;
  }

  int64_t Between(int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }

  Index RandomIndex() {
    Index index = i_ * Between(-12, 12) + j_ * Between(-6, 6);
    return index + lane_ * Between(-5, 5) + Between(-40, 40);
  }

  void ExpectInRange(const Index& index) const {
    const Range range = algebra_.RangeOf(index);
    for (const Point& point : Points()) {
      ASSERT_GE(At(index, point), range.low);
      ASSERT_LE(At(index, point), range.high);
    }
  }

  Builder builder_{{.has_masked_loads = GetParam(), .has_wide_integers = GetParam()}};
  IndexAlgebra algebra_{builder_};
  Index i_;
  Index j_;
  Index lane_;
  std::mt19937_64
      random_;  // NOLINT(bugprone-random-generator-seed,cert-msc51-cpp): failures must repeat.
};

TEST_P(IndexTest, ARangeIsExactForIndependentAtoms) {
  InLoops([&] {
    const Range range = algebra_.RangeOf(i_ * 10 - j_ * 3 + lane_ + 7);
    EXPECT_EQ(range.low, 7 - 12);
    EXPECT_EQ(range.high, 50 + 3 + 7);
    EXPECT_TRUE((i_ * 2 - i_ - i_).is_constant());
  });
}

TEST_P(IndexTest, DivisionRoundsDownAndStaysInItsRanges) {
  InLoops([&] {
    for (int trial = 0; trial < 500; ++trial) {
      const Index index = RandomIndex();
      const int64_t divisor = Between(1, 24);
      const auto [quotient, remainder] = algebra_.DivMod(index, divisor);
      ExpectInRange(quotient);
      ExpectInRange(remainder);
      for (const Point& point : Points()) {
        ASSERT_EQ(At(quotient, point) * divisor + At(remainder, point), At(index, point));
        ASSERT_THAT(At(remainder, point), testing::AllOf(testing::Ge(0), testing::Lt(divisor)));
      }
    }
  });
}

TEST_P(IndexTest, AReshapeAndItsInverseCancel) {
  InLoops([&] {
    const Indices at = {i_, j_, lane_};
    const Indices odd = algebra_.Reshape(at, {6, 5, 4}, {8, 15});
    EXPECT_EQ(algebra_.Linearize(odd, {8, 15}), i_ * 20 + j_ * 4 + lane_);
    EXPECT_EQ(algebra_.Reshape(odd, {8, 15}, {6, 5, 4}), at);
  });
}

TEST_P(IndexTest, ADivisionLeavesWholeVectorsAlone) {
  InLoops([&] {
    const auto [row, column] = algebra_.DivMod(i_ * 20 + j_ * 4 + lane_, 12);
    EXPECT_EQ(algebra_.LanesOf(row), 1);
    EXPECT_EQ(column.FactorOf(lane_.terms[0].first), 1);
  });
}

TEST_P(IndexTest, WithinIsDecidedOrComputedRightly) {
  InLoops([&] {
    EXPECT_EQ(algebra_.Within(i_, 0, 6).constant(), 1);
    EXPECT_EQ(algebra_.Within(i_, 6, 9).constant(), 0);
    for (int trial = 0; trial < 500; ++trial) {
      const Index index = RandomIndex() * (trial % 2 == 0 ? 1 : int64_t{1} << 28);
      const int64_t low = Between(-20, 20);
      const int64_t limit = low + Between(1, 40);
      const Value within = algebra_.Within(index, low, limit);
      for (const Point& point : Points())
        ASSERT_EQ(At(within.id, point) != 0, At(index, point) >= low && At(index, point) < limit);
    }
  });
}

TEST_P(IndexTest, NumbersBeyond32BitsDoNotWrap) {
  InLoops([&] {
    for (int trial = 0; trial < 200; ++trial) {
      const Index index = RandomIndex() * (int64_t{1} << Between(24, 33));
      const Value value = algebra_.ValueOf(index);
      for (const Point& point : Points()) ASSERT_EQ(At(value.id, point), At(index, point));
    }
  });
}

TEST_P(IndexTest, ConfiningChangesOnlyWhatIsOutside) {
  InLoops([&] {
    const Index index = i_ * 3 - j_;
    const Index confined = algebra_.Confined(index, 9);
    ExpectInRange(confined);
    for (const Point& point : Points())
      EXPECT_EQ(At(confined, point), std::clamp<int64_t>(At(index, point), 0, 8));
  });
}

TEST_P(IndexTest, ClampsAnyStart) {
  const Value start = builder_.Begin();
  const Index clamped = algebra_.Clamped(start, 7);
  for (const int64_t value : {INT64_MIN, int64_t{-1}, int64_t{3}, int64_t{8}, INT64_MAX})
    EXPECT_EQ(At(clamped, {{{start.id, value}}}), std::clamp<int64_t>(value, 0, 7));
}

// Wherever the position is inside the buffer, that is what is read. Nothing outside ever is.
TEST_P(IndexTest, ALoadNeverLeavesItsBuffer) {
  std::map<Op, int> forms;
  InLoops([&] {
    for (int32_t trial = 0; trial < 1000; ++trial) {
      const int64_t size = Between(1, 160);
      Index position = RandomIndex() + 40;
      if (trial % 4 == 0) position = algebra_.DivMod(position, Between(2, 9)).first;
      const Node loaded =
          algebra_.Load(Type::kF32, builder_.Argument(trial, 4 * size), position).node();
      ++forms[loaded.op];
      const bool is_shuffled = loaded.op == Op::kShuffle;
      const Node load = is_shuffled ? builder_.kernel().nodes[loaded.operands[0]] : loaded;
      for (Point point : Points()) {
        const int64_t wanted = At(position, point);
        if (is_shuffled) point.lane = builder_.kernel().shuffles[loaded.immediate][point.lane];
        const bool is_inside = wanted >= 0 && wanted < size;
        const bool is_masked =
            load.op == Op::kLoad && load.operands[1] != kNone && At(load.operands[1], point) == 0;
        if (load.op == Op::kConstant || is_masked) {
          ASSERT_FALSE(is_inside);
          continue;
        }
        const int64_t read =
            At(load.operands[0], point) +
            (load.op == Op::kGather ? At(load.operands[1], point) : point.lane * load.immediate);
        ASSERT_TRUE(!is_inside || read == wanted);
        ASSERT_TRUE(load.op == Op::kLoadWithin || (read >= 0 && read < size));
      }
    }
  });
  for (const Op op : {Op::kConstant, Op::kLoad, Op::kLoadWithin, Op::kGather})
    EXPECT_GT(forms[op], 0);
  EXPECT_EQ(forms[Op::kShuffle] > 0, builder_.traits().has_masked_loads);
}

INSTANTIATE_TEST_SUITE_P(, IndexTest, testing::Bool());

}  // namespace
}  // namespace hlod::kernel
