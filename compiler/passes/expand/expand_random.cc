// The counter-based generators, as elementwise arithmetic. compiler/interpreter/random.cc says how
// counters are dealt to elements.

#include <algorithm>
#include <array>
#include <numbers>
#include <utility>
#include <vector>

#include "compiler/analysis/library_calls.h"
#include "compiler/passes/expand/expand.h"
#include "compiler/rewrite/formula.h"

namespace hlod {
namespace {

constexpr ElementType kU32 = ElementType::kU32;
constexpr ElementType kU64 = ElementType::kU64;

Term Low(Term word) { return word.As(kU32); }
Term High(Term word) { return (word >> 32).As(kU32); }
Term Joined(Term low, Term high) { return low.As(kU64) | high.As(kU64) << 32; }

// Threefry-2x32 with 20 rounds.
std::array<Term, 2> ThreeFry(Term key, Term counter) {
  constexpr int kRotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  const Term keys[] = {Low(key), High(key), Low(key) ^ High(key) ^ 0x1BD11BDA};
  Term x = Low(counter) + keys[0];
  Term y = High(counter) + keys[1];
  for (int round = 1; round <= 20; ++round) {
    const int rotation = kRotations[(round - 1) % 8];
    x = x + y;
    y = (y << rotation | y >> (32 - rotation)) ^ x;
    if (round % 4 != 0) continue;
    x = x + keys[round / 4 % 3];
    y = y + (keys[(round / 4 + 1) % 3] + round / 4);
  }
  return {x, y};
}

// Philox-4x32 with 10 rounds.
std::array<Term, 4> Philox(Term key, Term low, Term high) {
  std::array<Term, 4> x = {Low(low), High(low), Low(high), High(high)};
  for (uint32_t round = 0; round < 10; ++round) {
    const Term first = x[0].As(kU64) * 0xD2511F53;
    const Term second = x[2].As(kU64) * 0xCD9E8D57;
    x = {High(second) ^ x[1] ^ (Low(key) + round * 0x9E3779B9), Low(second),
         High(first) ^ x[3] ^ (High(key) + round * 0xBB67AE85), Low(first)};
  }
  return x;
}

// Takes elements from each part in turn along `dim`, up to `size` in all.
Term Interleave(absl::Span<const Term> parts, int64_t dim, int64_t size) {
  Builder& b = *parts[0].builder;
  Dims sizes = parts[0]->shape.dims();
  Dims spaced = sizes;
  spaced.insert(spaced.begin() + dim + 1, 1);
  std::vector<Instruction*> columns;
  for (const Term part : parts) columns.push_back(b.Reshape(part, spaced));
  sizes[dim] *= std::ssize(parts);
  return {&b, b.SliceInDim(b.Reshape(b.Concatenate(columns, dim + 1), sizes), dim, {0, size})};
}

struct Drawn {
  Term words;  // u64 for 64-bit elements, and u32 otherwise.
  int64_t blocks;
};

// The upper half of a 128-bit counter whose lower half went from `before` to `after`.
Term Carried(Term upper, Term before, Term after) {
  return after.Is(Direction::kLt, before).As(kU64) + upper;
}

Drawn DrawPhilox(Term key, Term low, Term high, const Shape& shape) {
  Builder& b = *key.builder;
  const int64_t words = BitWidth(shape.type()) == 64 ? 2 : 4;
  const int64_t blocks = (shape.element_count() + words - 1) / words;
  const Term counters = Positions(b, kU64, {blocks}) + low;
  const std::array<Term, 4> x = Philox(key, counters, Carried(high, low, counters));
  const Term all =
      words == 4 ? Interleave(x, 0, shape.element_count())
                 : Interleave({Joined(x[0], x[1]), Joined(x[2], x[3])}, 0, shape.element_count());
  return {all.With(b.Reshape(all, shape.dims())), blocks};
}

Drawn DrawThreeFry(Term key, Term counter, const Shape& shape) {
  Builder& b = *key.builder;
  const Dims& sizes = shape.dims();
  if (BitWidth(shape.type()) == 64 || sizes.empty()) {
    const auto [low, high] = ThreeFry(key, Positions(b, kU64, sizes) + counter);
    return {Joined(low, high), Product(sizes)};
  }
  const auto* even = std::ranges::find_if(sizes, [](int64_t size) { return size % 2 == 0; });
  const int64_t dim =
      (even != sizes.end() ? even : std::ranges::max_element(sizes)) - sizes.begin();
  Dims pairs = sizes;
  pairs[dim] = (sizes[dim] + 1) / 2;
  return {Interleave(ThreeFry(key, Positions(b, kU64, pairs) + counter), dim, sizes[dim]),
          Product(pairs)};
}

}  // namespace

Instruction* ExpandRngBitGenerator(const Instruction& instruction, Builder& b) {
  Instruction* state = instruction.operand(0);
  const Shape& shape = instruction.shape.element(1);
  std::vector<Term> words;
  for (int64_t i = 0; i < state->shape.dim(0); ++i) {
    words.push_back(Term{&b, b.Reshape(b.SliceInDim(state, 0, {i, i + 1}), {})}.As(kU64));
  }
  const Term key = words[0];
  const Term counter = words[1];
  const bool philox = instruction.attributes().rng_algorithm != RngAlgorithm::kThreeFry;
  const bool has_upper = philox && words.size() == 3;
  const Drawn drawn = philox ? DrawPhilox(key, counter, has_upper ? words[2] : key, shape)
                             : DrawThreeFry(key, counter, shape);
  words[1] = counter + drawn.blocks;
  if (has_upper) words[2] = Carried(words[2], counter, words[1]);
  std::vector<Instruction*> next;
  next.reserve(words.size());
  for (const Term word : words) next.push_back(b.Reshape(word.As(state->type()), {1}));
  Instruction* bits = drawn.words.As(IntegerType(BitWidth(shape.type()), false));
  return b.Tuple({b.Concatenate(next, 0), b.BitcastConvert(bits, shape.type())});
}

Instruction* ExpandRng(const Instruction& instruction, Builder& b) {
  Instruction count(Opcode::kCustomCall, Shape::Scalar(kU64));
  count.mutable_attributes().custom_call_target = kCountDraws;
  count.mutable_attributes().custom_call_has_side_effect = true;
  const Term draw = {&b, b.Add(std::move(count))};
  const Term words = DrawPhilox(draw.With(instruction.origin), draw.With(0), draw,
                                instruction.shape.WithType(kU64))
                         .words;

  const ElementType type = instruction.type();
  const Term first = words.With(instruction.operand(0));
  const Term second = words.With(instruction.operand(1));
  if (!IsFloat(type)) {
    const Term range = second.As(kU64) - first.As(kU64);
    const Term offset =
        words.Apply(Opcode::kRemainder, range).Where(range.Is(Direction::kNe, 0), 0);
    return (offset + first.As(kU64)).As(type);
  }
  constexpr ElementType kF64 = ElementType::kF64;
  if (instruction.attributes().distribution == Distribution::kNormal) {
    const Term log = ((High(words).As(kF64) + 1) * 0x1p-32).Apply(Opcode::kLog);
    const Term cosine =
        (Low(words).As(kF64) * (2 * std::numbers::pi * 0x1p-32)).Apply(Opcode::kCosine);
    return ((log * -2).Apply(Opcode::kSqrt) * cosine * second.As(kF64) + first.As(kF64)).As(type);
  }
  const Term fraction = (words >> 11).As(kF64) * 0x1p-53;
  const Term value = (fraction * (second.As(kF64) - first.As(kF64)) + first.As(kF64)).As(type);
  return value.Where(value.Is(Direction::kNe, second), first);
}

}  // namespace hlod
