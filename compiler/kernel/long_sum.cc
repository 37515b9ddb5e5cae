#include "compiler/kernel/long_sum.h"

#include <algorithm>
#include <cmath>

#include "compiler/kernel/operators.h"

namespace hlod::kernel {
namespace {

Value PartOf(const Element& x, size_t part) { return part == 0 ? x.real : x.imag; }

// The identity of addition.
Element NegativeZeroLike(const Element& x) {
  const Value zero = Like(x.real, -0.0);
  return {zero, x.imag ? zero : Value{}};
}

}  // namespace

WideSum::WideSum(Builder& builder, const Element& initial, int lanes)
    : builder_(builder), type_(initial.real.type()) {
  const Element wide = Widened(initial);
  for (const Value start : {wide.real, wide.imag}) {
    if (!start) continue;
    Part& part = parts_.emplace_back(builder.NewVariable(builder.Splat(start, lanes)));
    if (type_ == Type::kF64)
      part.excess = builder.NewVariable(builder.Splat(Like(start, 0), lanes));
  }
}

Element WideSum::Widened(const Element& x) {
  return {Cast(x.real, Type::kF64), x.imag ? Cast(x.imag, Type::kF64) : Value{}};
}

void WideSum::Add(const Element& x) const {
  for (size_t i = 0; i < parts_.size(); ++i) {
    const auto& [total, excess] = parts_[i];
    const Value a = builder_.Get(total);
    const Value b = PartOf(Widened(x), i);
    const Value sum = a + b;
    builder_.Set(total, sum);
    if (!excess) continue;
    // Knuth's two-sum gives the rounding error exactly, as long as the sum is finite.
    const Value b_taken = sum - a;
    const Value error = ((sum - b_taken) - a) + (b_taken - b);
    builder_.Set(*excess, builder_.Get(*excess) + Select(Abs(error) < INFINITY, error, 0));
  }
}

Element WideSum::Plus(const Element& x) const {
  Element result;
  for (size_t i = 0; i < parts_.size(); ++i) {
    const auto& [total, excess] = parts_[i];
    Value term = PartOf(Widened(x), i);
    if (excess) term = term - builder_.Get(*excess);
    (i == 0 ? result.real : result.imag) = Cast(builder_.Get(total) + term, type_);
  }
  return result;
}

std::optional<Blocking> BlockingFor(DimSpan lengths, int64_t block) {
  if (Product(lengths) <= 2 * block) return std::nullopt;
  int64_t level = std::ssize(lengths) - 1;
  int64_t inner = 1;
  while (inner * lengths[level] <= block) inner *= lengths[level--];
  return Blocking{level, block / inner};
}

void ForInBlocks(IndexAlgebra& algebra, int64_t count, int64_t iterations,
                 absl::FunctionRef<void(const Index&)> body, absl::FunctionRef<void()> end_block) {
  const int64_t blocks = CeilDiv(count, iterations);
  algebra.For(blocks, [&](const Index& block) {
    if (iterations == 1) {
      body(block);
    } else {
      // The last block is shorter, and a second copy of the body would double the compile time.
      const Value first = algebra.ValueOf(block * iterations);
      algebra.builder().For(first, AtMost(first + iterations, count),
                            static_cast<double>(count) / static_cast<double>(blocks),
                            [&](Value index) { body(algebra.Atom(index, {0, count - 1})); });
    }
    end_block();
  });
}

void BlockedSums::Watch(const Accumulator& accumulator) {
  const Element start = accumulator.Get()[0];
  sums_.push_back({accumulator, WideSum(builder_, NegativeZeroLike(start), start.real.lanes())});
}

void BlockedSums::EndBlock() const {
  for (const auto& [block, earlier_blocks] : sums_) {
    const Element total = block.Get()[0];
    earlier_blocks.Add(total);
    block.Set({NegativeZeroLike(total)});
  }
}

void BlockedSums::Finish() const {
  for (const auto& [block, earlier_blocks] : sums_)
    block.Set({earlier_blocks.Plus(block.Get()[0])});
}

}  // namespace hlod::kernel
