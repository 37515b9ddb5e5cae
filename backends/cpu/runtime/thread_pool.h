#ifndef HLOD_BACKENDS_CPU_RUNTIME_THREAD_POOL_H_
#define HLOD_BACKENDS_CPU_RUNTIME_THREAD_POOL_H_

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace hlod::cpu {

// Fork and join in about a microsecond. The caller takes part, and never waits for a worker that
// has not started on its job. Workers spin between jobs while a run holds a Lease, and sleep
// otherwise.
class ThreadPool {
 public:
  using Task = absl::FunctionRef<void(int64_t index, int thread)>;

  // One for the process, with UsableCores() threads.
  static ThreadPool& Shared();

  explicit ThreadPool(int threads);  // Counting the caller.
  ~ThreadPool();

  int threads() const { return static_cast<int>(shares_.size()); }

  // Calls `task` once for each index below `count`, with a thread number below threads() that no
  // other call of this job has at the same time. Each thread starts on the same share of the
  // indices every time, which keeps its data in its own cache. If another job has the workers, the
  // caller does it all.
  void ParallelFor(int64_t count, Task task);

  class Lease {
   public:
    explicit Lease(ThreadPool& pool) : pool_(pool) { ++pool_.leases_; }
    ~Lease() { --pool_.leases_; }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

   private:
    ThreadPool& pool_;
  };

 private:
  struct alignas(64) Share {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  void Work(int thread);
  void Drain(int thread);
  uint32_t AwaitChange(uint32_t seen);

  std::vector<Share> shares_;
  alignas(64) std::atomic<uint32_t> epoch_ = 0;  // Odd while a job is open.
  const Task* task_ = nullptr;
  std::atomic<int> leases_ = 0;
  std::atomic<bool> stopping_ = false;
  alignas(64) std::atomic<int> joined_ = 0;
  alignas(64) std::atomic<bool> taken_ = false;
  std::atomic<int> sleepers_ = 0;
  std::vector<std::jthread> workers_;
};

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_THREAD_POOL_H_
