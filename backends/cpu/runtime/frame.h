#ifndef HLOD_BACKENDS_CPU_RUNTIME_FRAME_H_
#define HLOD_BACKENDS_CPU_RUNTIME_FRAME_H_

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "absl/status/statusor.h"
#include "backends/cpu/runtime/grain_tuner.h"
#include "backends/cpu/runtime/routines/kept_operands.h"
#include "backends/cpu/runtime/thread_pool.h"
#include "backends/executable.h"
#include "backends/program/runtime/memory_plan.h"
#include "backends/program/runtime/sequence.h"
#include "compiler/hlo/tiling.h"

namespace hlod::cpu {

struct Frame;
using StepFunction = hlod::StepFunction<const Frame>;
using Step = ProgramStep<const Frame>;
using LoadedStep = absl::StatusOr<Step>;

// A generated function. See kernel::Kernel.
using KernelFunction = void (*)(char* const* pointers, int64_t begin, int64_t end);

// A number that tells one execution of a loop or a tiled fusion from all others in the process.
uint64_t NewExecution();

// The state of one run, as one thread sees it. See backends/program/runtime/sequence.h.
struct Frame {
  class LoopDriver;
  static constexpr bool kIsOnHost = true;

  char* const* bases = nullptr;
  const CancelFlag* cancel = nullptr;
  StepProfile* profile = nullptr;
  int64_t* tasks = nullptr;  // Those in the present step's profile, outside tiles.
  HostFeeds* feeds = nullptr;
  uint64_t* draws = nullptr;  // How many `rng` instructions have run.

  // Null inside a tiled fusion, which has the threads already.
  ThreadPool* pool = nullptr;
  double grain = 15'000;  // Fewer cycles than this for each thread are not worth sharing out.

  // Each thread has its own stretch of these, and `thread` tells which is this one's.
  char* kept_memory = nullptr;
  KeptLabel* kept_labels = nullptr;
  int thread = 0;

  // Inside a tiled fusion, a step does one tile, and the memory is this thread's.
  int64_t tile = 0;
  Tiling tiles = {1};
  char* tile_memory = nullptr;
  // These tell the present execution of the tiled fusion, and of the innermost loop, from all
  // others.
  uint64_t tiling = 0;
  uint64_t looping = 0;

  char* Resolve(const Pointer& pointer) const {
    if (pointer.base != Pointer::kInTile) return bases[pointer.base] + pointer.offset;
    return tile_memory + (pointer.offset - tile * pointer.tile_bias);
  }

  int threads() const { return pool == nullptr ? 1 : pool->threads(); }

  absl::Status RunStraight(absl::Span<const StepFunction> steps, int64_t times) const;
  absl::Status RunTimed(const StepFunction& step, StepProfile& entry) const;

  // For the profile: the step has that many independent parts, and that much work.
  void ReportTasks(int64_t count, double cycles) const {
    if (tasks != nullptr)
      *tasks = std::max(*tasks, std::min(count, static_cast<int64_t>(cycles / grain)));
  }

  // Calls `body` on ranges that cover 0 to `count`, on as many threads as `cycles` of work in all
  // are worth. Skips the remaining ranges once the run is cancelled.
  void ParallelRanges(int64_t count, double cycles,
                      absl::FunctionRef<void(int64_t begin, int64_t end)> body) const;

  // The same, and each call has `bytes` of memory to itself.
  absl::Status ParallelRanges(
      int64_t count, double cycles, int64_t bytes,
      absl::FunctionRef<void(int64_t begin, int64_t end, char* memory)> body) const;
};

// Learns from the first iterations of a loop how much work is worth sharing out in it.
class Frame::LoopDriver {
 public:
  absl::Status Run(Frame frame, auto advance) {
    using Clock = std::chrono::steady_clock;
    frame.looping = NewExecution();
    while (true) {
      const GrainTuner::Trip trip = tuner_.Next();
      const Clock::time_point start = trip.trial < 0 ? Clock::time_point() : Clock::now();
      frame.grain = trip.grain;
      HLOD_ASSIGN_OR_RETURN(const bool goes_on, advance(frame, 1));
      if (!goes_on) return absl::OkStatus();
      if (trip.trial >= 0) tuner_.Report(trip.trial, (Clock::now() - start).count());
    }
  }

 private:
  GrainTuner tuner_;
};

// Kernels read a flag whether or not the run has one.
inline const CancelFlag* OrNever(const CancelFlag* cancel) {
  static constexpr CancelFlag kNever = false;
  return cancel != nullptr ? cancel : &kNever;
}

// How many threads can work on `count` items at once.
inline int64_t ThreadsFor(int64_t count) {
  return std::min<int64_t>(count, ThreadPool::Shared().threads());
}

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_FRAME_H_
