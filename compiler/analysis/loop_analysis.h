// What can be read off a `while` whose state is a tuple. Every answer is conservative for a loop
// that is not flat (see passes/loop_rewrite.h).

#ifndef HLOD_COMPILER_ANALYSIS_LOOP_ANALYSIS_H_
#define HLOD_COMPILER_ANALYSIS_LOOP_ANALYSIS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/hlo/module.h"

namespace hlod {

// Which element of the state `value` reads, in a loop's body or condition.
std::optional<int64_t> StateElementOf(const Instruction* value);

// For each element of the state, whether the body hands it on unchanged.
std::vector<bool> PassedThroughElements(const Instruction& loop);

// The constant that each trip adds to an integer scalar of the state, which is then a counter.
std::optional<int64_t> StepOf(const Instruction& loop, int64_t element);

// A comparison of a counter that must hold for the loop to go on.
struct CounterTest {
  int64_t element;
  ElementType type;
  int64_t step;
  Direction direction;       // The counter is on its left.
  const Instruction* bound;  // In the condition: a constant, or an element that is passed through.
  bool is_whole_condition;

  // How often it holds in a row. Nothing if the counter would wrap around first.
  std::optional<int64_t> Trips(__int128 first, __int128 bound_value) const;
};
std::optional<CounterTest> CounterTestOf(const Instruction& loop);

// How often the body runs, if constants decide that.
std::optional<int64_t> TripCount(const Instruction& loop);

// Whether an integer scalar of the body, which runs `trips` times, goes from 0 up to trips - 1 or
// from there down to 0.
bool CountsIterations(const Instruction& loop, int64_t trips, const Instruction* index);

// The trip count, once the counter's arithmetic is inside loop fusions.
std::optional<int64_t> FusedTripCount(Instruction loop);

}  // namespace hlod

#endif  // HLOD_COMPILER_ANALYSIS_LOOP_ANALYSIS_H_
