#include "backends/cpu/runtime/thread_pool.h"

#include <chrono>

#include "absl/base/no_destructor.h"
#include "backends/cores.h"
#include "backends/cpu/runtime/float_mode.h"

namespace hlod::cpu {
namespace {

// Longer than most serial steps between two parallel ones.
constexpr std::chrono::microseconds kSpinTime(500);
constexpr int kPausesPerYield = 256;

// Yields now and then, in case the thread that is awaited shares this core.
void Pause(int& spins) {
  if (++spins % kPausesPerYield == 0) {
    std::this_thread::yield();
  } else {
    __builtin_ia32_pause();
  }
}

}  // namespace

ThreadPool& ThreadPool::Shared() {
  static absl::NoDestructor<ThreadPool> pool(UsableCores());
  return *pool;
}

ThreadPool::ThreadPool(int threads) : shares_(threads) {
  for (int thread = 1; thread < threads; ++thread)
    workers_.emplace_back([this, thread] { Work(thread); });
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  epoch_ += 2;
  epoch_.notify_all();
}

uint32_t ThreadPool::AwaitChange(uint32_t seen) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  for (int spins = 0;; Pause(spins)) {
    if (const uint32_t epoch = epoch_; epoch != seen) return epoch;
    const bool late = spins % kPausesPerYield == kPausesPerYield - 1 &&
                      std::chrono::steady_clock::now() > deadline;
    if (late || leases_.load(std::memory_order_relaxed) == 0) break;
  }
  ++sleepers_;
  epoch_.wait(seen);
  --sleepers_;
  return epoch_;
}

void ThreadPool::Work(int thread) {
  const ScopedFloatMode mode(ScopedFloatMode::kStandard);
  for (uint32_t seen = 0; !stopping_;) {
    seen = AwaitChange(seen);
    if (seen % 2 == 0) continue;
    // The caller closes the job before it waits, so either it sees this worker or the worker sees
    // that.
    ++joined_;
    if (epoch_ == seen) Drain(thread);
    --joined_;
  }
}

void ThreadPool::Drain(int thread) {
  for (int i = 0; i < threads(); ++i) {
    Share& share = shares_[(thread + i) % threads()];
    while (share.next.load(std::memory_order_relaxed) < share.end) {
      const int64_t index = share.next.fetch_add(1, std::memory_order_relaxed);
      if (index < share.end) (*task_)(index, thread);
    }
  }
}

void ThreadPool::ParallelFor(int64_t count, Task task) {
  if (count <= 1 || threads() == 1 || taken_.exchange(true, std::memory_order_acquire)) {
    for (int64_t index = 0; index < count; ++index) task(index, 0);
    return;
  }
  for (int thread = 0; thread < threads(); ++thread) {
    shares_[thread].next.store((count * thread + threads() - 1) / threads(),
                               std::memory_order_relaxed);
    shares_[thread].end = (count * (thread + 1) + threads() - 1) / threads();
  }
  task_ = &task;
  ++epoch_;
  if (sleepers_ > 0) epoch_.notify_all();
  Drain(0);
  ++epoch_;
  for (int spins = 0; joined_ != 0;) Pause(spins);
  taken_.store(false, std::memory_order_release);
}

}  // namespace hlod::cpu
