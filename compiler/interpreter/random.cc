// The counter-based generators of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3",
// with counters dealt to elements as XLA deals them. Elements narrower than 32 bits take the low
// bits of a 32-bit word each.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "compiler/hlo/float_format.h"
#include "compiler/hlo/strided_copy.h"
#include "compiler/interpreter/draw_counter.h"
#include "compiler/interpreter/operations.h"

namespace hlod::interpreter {
namespace {

using Counter = unsigned __int128;

uint32_t Low(uint64_t word) { return static_cast<uint32_t>(word); }
uint32_t High(uint64_t word) { return static_cast<uint32_t>(word >> 32); }

// Threefry-2x32 with 20 rounds.
uint64_t ThreeFry(uint64_t key, uint64_t counter) {
  constexpr int kRotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  const uint32_t keys[] = {Low(key), High(key), Low(key) ^ High(key) ^ 0x1BD11BDA};
  uint32_t x = Low(counter) + keys[0];
  uint32_t y = High(counter) + keys[1];
  for (uint32_t round = 1; round <= 20; ++round) {
    x += y;
    y = std::rotl(y, kRotations[(round - 1) % 8]) ^ x;
    if (round % 4 != 0) continue;
    x += keys[round / 4 % 3];
    y += keys[(round / 4 + 1) % 3] + round / 4;
  }
  return x | uint64_t{y} << 32;
}

// Philox-4x32 with 10 rounds.
Counter Philox(uint64_t key, Counter counter) {
  auto x = std::bit_cast<std::array<uint32_t, 4>>(counter);
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * x[0];
    const uint64_t second = uint64_t{0xCD9E8D57} * x[2];
    x = {High(second) ^ x[1] ^ (Low(key) + round * 0x9E3779B9), Low(second),
         High(first) ^ x[3] ^ (High(key) + round * 0xBB67AE85), Low(first)};
  }
  return std::bit_cast<Counter>(x);
}

// Returns the next counter. One block fills 2 or 4 consecutive elements.
Counter FillWithPhilox(uint64_t key, Counter counter, Literal& array) {
  const int word_bits = std::max(BitWidth(array.shape().type()), 32);
  const int words = 128 / word_bits;
  Counter block = 0;
  for (int64_t i = 0, count = array.shape().element_count(); i < count; ++i) {
    block = i % words == 0 ? Philox(key, counter++) : block >> word_bits;
    array.SetBits(i, static_cast<uint64_t>(block));
  }
  return counter;
}

// Returns the next counter. One block fills a 64-bit element, or else two neighbours along the
// first dimension of even size, failing which the first of the largest.
uint64_t FillWithThreeFry(uint64_t key, uint64_t counter, Literal& array) {
  const Dims& sizes = array.shape().dims();
  if (BitWidth(array.shape().type()) == 64 || sizes.empty()) {
    for (int64_t i = 0; i < Product(sizes); ++i) array.SetBits(i, ThreeFry(key, counter++));
    return counter;
  }
  const auto* split = std::ranges::find_if(sizes, [](int64_t size) { return size % 2 == 0; });
  const int64_t dim =
      (split != sizes.end() ? split : std::ranges::max_element(sizes)) - sizes.begin();
  Dims pairs = sizes;
  pairs[dim] = (sizes[dim] + 1) / 2;
  StridedView firsts = StridedView::RowMajor(sizes);
  const int64_t neighbour = firsts.strides[dim];
  firsts.strides[dim] *= 2;
  for (Odometer pair(pairs); !pair.done(); pair.Next()) {
    const uint64_t block = ThreeFry(key, counter++);
    const int64_t position = firsts.PositionOf(*pair);
    array.SetBits(position, Low(block));
    if (2 * pair[dim] + 1 < sizes[dim]) array.SetBits(position + neighbour, High(block));
  }
  return counter;
}

double DrawFloat(const Instruction& instruction, double a, double b, uint64_t word) {
  if (instruction.attributes().distribution == Distribution::kNormal) {
    const double radius = std::sqrt(-2 * std::log((High(word) + 1.0) * 0x1p-32));
    return a + b * radius * std::cos(2 * std::numbers::pi * Low(word) * 0x1p-32);
  }
  const double value = a + (b - a) * (static_cast<double>(word >> 11) * 0x1p-53);
  return RoundToType(instruction.type(), value) == b ? a : value;
}

}  // namespace

// The state is a key and a counter. Without a third word, the key is also the upper half of
// Philox's counter.
Literal RngBitGenerator(const Instruction& instruction, const Literal& state) {
  const uint64_t key = state.GetBits(0);
  Literal next = state;
  Literal bits(instruction.shape.element(1));
  if (instruction.attributes().rng_algorithm == RngAlgorithm::kThreeFry) {
    next.SetBits(1, FillWithThreeFry(key, state.GetBits(1), bits));
  } else {
    const bool has_upper = state.shape().dim(0) == 3;
    const Counter upper = has_upper ? state.GetBits(2) : key;
    const Counter counter = FillWithPhilox(key, upper << 64 | state.GetBits(1), bits);
    next.SetBits(1, static_cast<uint64_t>(counter));
    if (has_upper) next.SetBits(2, static_cast<uint64_t>(counter >> 64));
  }
  return Literal::Tuple({std::move(next), std::move(bits)});
}

Literal Rng(const Instruction& instruction, Operands operands) {
  Literal words(instruction.shape.WithType(ElementType::kU64));
  FillWithPhilox(instruction.origin, Counter{DrawCounter::Next()} << 64, words);
  Literal result(instruction.shape);
  for (int64_t i = 0, count = instruction.shape.element_count(); i < count; ++i) {
    const uint64_t word = words.GetBits(i);
    if (IsFloat(instruction.type())) {
      result.SetDouble(
          i, DrawFloat(instruction, operands[0].GetDouble(0), operands[1].GetDouble(0), word));
    } else {
      const uint64_t low = operands[0].GetInt(0);
      const uint64_t range = operands[1].GetInt(0) - low;
      result.SetInt(i, static_cast<int64_t>(range == 0 ? low : low + word % range));
    }
  }
  return result;
}

}  // namespace hlod::interpreter
