// The products that the runtime picks by the processor's features, with each set that this one has.

#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <random>
#include <tuple>
#include <vector>

#include "backends/cpu/runtime/isa.h"
#include "backends/cpu/runtime/routines/narrow_gemm.h"
#include "backends/cpu/runtime/routines/winograd.h"
#include "compiler/hlo/float_format.h"
#include "gtest/gtest.h"

namespace hlod::cpu {
namespace {

using enum ElementType;

std::vector<Isa> HostSubsets() {
  std::vector<Isa> subsets;
  for (const uint32_t mask : {0U, 1U, 3U, ~0U}) {
    Isa isa = HostIsa();
    isa.features &= mask;
    subsets.push_back(isa);
  }
  return subsets;
}

struct Matrix {
  Matrix(ElementType type, int64_t count, std::mt19937& random) : bytes(count * ByteWidth(type)) {
    const int64_t span = IsFloat(type) ? 8 : int64_t{1} << BitWidth(type);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t value =
          static_cast<int64_t>(random()) % span - (IsFloat(type) || IsSigned(type) ? span / 2 : 0);
      const uint64_t bits = IsFloat(type) ? EncodeFloat(type, static_cast<double>(value)) : value;
      std::memcpy(&bytes[i * ByteWidth(type)], &bits, ByteWidth(type));
      values.push_back(value);
    }
  }

  std::vector<char> bytes;
  std::vector<int64_t> values;
};

void ExpectExact(ElementType result, ElementType left, ElementType right, int64_t rows,
                 int64_t columns, int64_t depth, bool transposed) {
  std::mt19937 random(depth);
  const Matrix a(left, rows * depth, random);
  const Matrix b(right, depth * columns, random);
  const Axis a_rows = {rows, transposed ? 1 : depth};
  const Axis a_depth = {depth, transposed ? rows : 1};
  const int64_t down = transposed ? 1 : columns;
  const int64_t across = transposed ? depth : 1;
  std::vector<uint32_t> expected;
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      int64_t sum = 0;
      for (int64_t k = 0; k < depth; ++k)
        sum += a.values[i * a_rows.stride + k * a_depth.stride] * b.values[k * down + j * across];
      expected.push_back(result == kS32 ? sum : EncodeFloat(kF32, static_cast<double>(sum)));
    }
  }
  for (const Isa isa : HostSubsets()) {
    std::vector<uint32_t> c(rows * columns, 7);
    std::function<void(const Gemm&)> multiply = GemmFor(result, isa);
    if (left != result || right != result) multiply = NarrowGemm(result, left, right, isa);
    multiply({0,
              rows,
              columns,
              depth,
              a.bytes.data(),
              {&a_rows, 1},
              {&a_depth, 1},
              b.bytes.data(),
              down,
              across,
              c.data(),
              columns});
    EXPECT_TRUE(c == expected) << "features " << isa.features << ", depth " << depth;
  }
}

// Each way to pack the right operand, at each depth of a block, with whole panels and a part of
// one.
TEST(Gemm, GivesExactSumsWithFewRowsAndWithMany) {
  for (const bool transposed : {false, true}) {
    for (const int64_t rows : {int64_t{3}, kVeryFewRows, kVeryFewRows + 1, kFewRows + 1}) {
      for (const int64_t columns : {3, 8, 13, 37, 64, 200, 579})
        ExpectExact(kF32, kF32, kF32, rows, columns, 301, transposed);
    }
  }
}

class NarrowTypes
    : public testing::TestWithParam<std::tuple<ElementType, ElementType, ElementType>> {};

TEST_P(NarrowTypes, GiveExactSumsInEitherLayout) {
  const auto [result, left, right] = GetParam();
  for (const bool transposed : {false, true}) {
    ExpectExact(result, left, right, 1, 1, 1, transposed);
    ExpectExact(result, left, right, 17, 131, 515, transposed);
    ExpectExact(result, left, right, 389, 19, 33, transposed);
    ExpectExact(result, left, right, 35, 530, 1091, transposed);
  }
}

INSTANTIATE_TEST_SUITE_P(NarrowGemm, NarrowTypes,
                         testing::Values(std::tuple(kS32, kS8, kS8), std::tuple(kS32, kU8, kS8),
                                         std::tuple(kS32, kS8, kU8), std::tuple(kS32, kU8, kU8),
                                         std::tuple(kF32, kF8E5M2, kF8E4M3Fn),
                                         std::tuple(kS32, kS16, kS16), std::tuple(kS32, kU4, kS4),
                                         std::tuple(kF32, kBF16, kBF16),
                                         std::tuple(kF32, kF16, kF16), std::tuple(kF32, kF32, kS8),
                                         std::tuple(kF32, kBF16, kS4),
                                         std::tuple(kF32, kF32, kF8E4M3Fn)));

// With small whole numbers, the transforms are exact.
class WinogradTest : public testing::Test {
 protected:
  static constexpr int64_t kImages = 2;
  static constexpr int64_t kHeight = 13;
  static constexpr int64_t kWidth = 11;
  static constexpr int64_t kChannels = 80;
  static constexpr int64_t kFeatures = 112;

  void SetUp() override {
    if (!HostIsa().Has(Isa::kAvx2)) GTEST_SKIP() << "It needs AVX2.";
    std::mt19937 random(kChannels);
    for (std::vector<float>* array : {&input_, &filter_}) {
      for (float& x : *array) x = static_cast<float>(random() % 9) - 4;
    }
  }

  bool Convolve(Isa isa) {
    const Winograd w = {kImages,   kHeight,       kWidth,         kChannels,
                        kFeatures, input_.data(), filter_.data(), output_.data()};
    bool is_finite = true;
    for (int64_t task = 0; task < w.TaskCount(); ++task) is_finite &= w.RunTask(task, isa);
    return is_finite;
  }

  float Direct(int64_t pixel, int64_t feature) const {
    const int64_t line = pixel / kWidth + pixel / kWidth / kHeight * 2;
    float sum = 0;
    for (int64_t tap = 0; tap < 9; ++tap) {
      const int64_t at = (line + tap / 3) * (kWidth + 2) + pixel % kWidth + tap % 3;
      for (int64_t c = 0; c < kChannels; ++c)
        sum += input_[at * kChannels + c] * filter_[(tap * kChannels + c) * kFeatures + feature];
    }
    return sum;
  }

  std::vector<float> input_ =
      std::vector<float>(kImages * (kHeight + 2) * (kWidth + 2) * kChannels);
  std::vector<float> filter_ = std::vector<float>(9 * kChannels * kFeatures);
  std::vector<float> output_ = std::vector<float>(kImages * kHeight * kWidth * kFeatures);
};

TEST_F(WinogradTest, AgreesWithTheDirectMethodAtOddSizes) {
  std::vector<float> expected(output_.size());
  for (int64_t i = 0; i < std::ssize(expected); ++i)
    expected[i] = Direct(i / kFeatures, i % kFeatures);
  for (const Isa isa : HostSubsets()) {
    if (!isa.Has(Isa::kAvx2)) continue;
    output_.assign(output_.size(), 0.5F);
    EXPECT_TRUE(Convolve(isa));
    EXPECT_TRUE(output_ == expected) << "features " << isa.features;
  }
}

TEST_F(WinogradTest, ReportsAnInfinity) {
  input_.back() = std::numeric_limits<float>::infinity();
  EXPECT_FALSE(Convolve(HostIsa()));
}

}  // namespace
}  // namespace hlod::cpu
