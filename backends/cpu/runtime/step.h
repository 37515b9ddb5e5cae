// What the steps of a loaded program have in common.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_STEP_H_
#define HLOD_BACKENDS_CPU_RUNTIME_STEP_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "backends/cpu/runtime/isa.h"
#include "backends/cpu/runtime/kept_operands.h"
#include "backends/cpu/runtime/thread_pool.h"
#include "backends/executable.h"
#include "compiler/hlo/tiling.h"

namespace hlod::cpu {

struct Pointer {
  static constexpr int32_t kInTile = -1;

  int32_t base = 0;  // A position in Frame::bases.
  int64_t offset = 0;
  int64_t tile_bias = 0;
};

// The state of one run, as one thread sees it.
struct Frame {
  char* const* bases = nullptr;
  const CancelFlag* cancel = nullptr;
  StepProfile* profile = nullptr;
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

  // Calls `body` on ranges that cover 0 to `count`, on as many threads as `cycles` of work in all
  // are worth. Skips the remaining ranges once the run is cancelled.
  void ParallelRanges(int64_t count, double cycles,
                      absl::FunctionRef<void(int64_t begin, int64_t end)> body) const;

  // The same, and each call has `bytes` of memory to itself.
  absl::Status ParallelRanges(
      int64_t count, double cycles, int64_t bytes,
      absl::FunctionRef<void(int64_t begin, int64_t end, char* memory)> body) const;
};

class Step {
 public:
  virtual ~Step() = default;

  // Several runs may call it at once.
  virtual absl::Status Run(const Frame& frame) const = 0;

  // The most that one call of Run allocates at once, on all threads together.
  virtual int64_t work_bytes() const { return 0; }
};

// A generated function. See kernel::Kernel.
using KernelFunction = void (*)(char* const* pointers, int64_t begin, int64_t end);

// What a step is loaded with, beside its own message.
struct StepContext {
  std::vector<Pointer> pointers;
  Isa isa = Isa::kBaseline;
  bool use_cache = true;
  const char* code = nullptr;
  const KeptOperands* kept = nullptr;

  KernelFunction KernelAt(int64_t entry) const {
    return reinterpret_cast<KernelFunction>(const_cast<char*>(code + entry));
  }
};

using LoadedStep = absl::StatusOr<std::unique_ptr<Step>>;

template <typename Function>
LoadedStep StepFrom(Function function, int64_t work_bytes = 0) {
  struct FunctionStep final : Step {
    FunctionStep(Function run, int64_t bytes) : run(std::move(run)), bytes(bytes) {}
    absl::Status Run(const Frame& frame) const override { return run(frame); }
    int64_t work_bytes() const override { return bytes; }
    Function run;
    int64_t bytes;
  };
  return std::make_unique<FunctionStep>(std::move(function), work_bytes);
}

// How many threads can work on `count` items at once.
inline int64_t ThreadsFor(int64_t count) {
  return std::min<int64_t>(count, ThreadPool::Shared().threads());
}

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_STEP_H_
