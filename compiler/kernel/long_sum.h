// Keeps the error of a floating-point sum from growing with its length. A plain accumulator stops
// noticing its terms: ten million times 0.1 comes to 1,087,937 in f32.

#ifndef HLOD_COMPILER_KERNEL_LONG_SUM_H_
#define HLOD_COMPILER_KERNEL_LONG_SUM_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/kernel/array.h"

namespace hlod::kernel {

// An accumulator with twice the precision of its terms. It holds f32 in f64, and f64 with the sum
// of its rounding errors beside it. Signed zeros, infinities and NaNs come out as in a plain sum.
class WideSum {
 public:
  WideSum(Builder& builder, const Element& initial, int lanes);

  // In the type that Add and Plus work in. They take either.
  static Element Widened(const Element& x);

  void Add(const Element& x) const;
  Element Plus(const Element& x) const;  // The sum and `x`, rounded to the type of `initial`.

 private:
  struct Part {
    Variable total;
    std::optional<Variable> excess;  // By how much rounding has made `total` too large.
  };

  Builder& builder_;
  Type type_;
  std::vector<Part> parts_;  // Real and imaginary.
};

// Where a nest of loops ends its blocks: after every `iterations` of the loop at `level`.
struct Blocking {
  int64_t level;
  int64_t iterations;
};

// For loops of the given lengths, outermost first, so that a block has at most `block` iterations
// of the innermost. Nothing if there would be no more than two blocks.
std::optional<Blocking> BlockingFor(DimSpan lengths, int64_t block);

// IndexAlgebra::For, which also calls `end_block` after each `iterations` and after the last.
void ForInBlocks(IndexAlgebra& algebra, int64_t count, int64_t iterations,
                 absl::FunctionRef<void(const Index&)> body, absl::FunctionRef<void()> end_block);

// Lets plain accumulators take the terms, at full speed, and empties them after each block.
class BlockedSums {
 public:
  explicit BlockedSums(Builder& builder) : builder_(builder) {}

  // Before the loops. It holds one real or complex float.
  void Watch(const Accumulator& accumulator);

  void EndBlock() const;
  void Finish() const;  // After the loops. Each accumulator then holds its whole sum.

 private:
  struct Sum {
    Accumulator block;
    WideSum earlier_blocks;
  };

  Builder& builder_;
  std::vector<Sum> sums_;
};

}  // namespace hlod::kernel

#endif  // HLOD_COMPILER_KERNEL_LONG_SUM_H_
