#include <atomic>
#include <bit>
#include <chrono>
#include <thread>
#include <vector>

#include "backends/cpu/runtime/float_mode.h"
#include "backends/cpu/runtime/grain_tuner.h"
#include "backends/cpu/runtime/thread_pool.h"
#include "gmock/gmock.h"

namespace hlod::cpu {
namespace {

TEST(ThreadPool, RunsEachIndexOnceForConcurrentCallers) {
  ThreadPool pool(4);
  auto call = [&] {
    const ThreadPool::Lease lease(pool);
    for (int count = 0; count < 200; ++count) {
      std::vector<int> runs(count);
      std::vector<std::atomic<bool>> busy(pool.threads());
      pool.ParallelFor(count, [&](int64_t index, int thread) {
        EXPECT_FALSE(busy[thread].exchange(true));
        ++runs[index];
        busy[thread] = false;
      });
      EXPECT_THAT(runs, testing::Each(1));
    }
  };
  const std::jthread other(call);
  call();
}

// Tasks are slow until each job has had three threads while both were open.
TEST(ThreadPool, SharesItsWorkersBetweenConcurrentJobs) {
  ThreadPool pool(6);
  std::atomic<uint32_t> threads_seen[2] = {};
  auto call = [&](int job) {
    const ThreadPool::Lease lease(pool);
    pool.ParallelFor(20'000, [&](int64_t, int thread) {
      if (threads_seen[0] != 0 && threads_seen[1] != 0) {
        threads_seen[job] |= 1U << thread;
      } else {
        threads_seen[job] |= thread == 0 ? 1U : 0U;
      }
      if (std::popcount(threads_seen[0].load()) < 3 || std::popcount(threads_seen[1].load()) < 3)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    });
  };
  std::jthread other(call, 1);
  call(0);
  other.join();
  EXPECT_GE(std::popcount(threads_seen[0].load()), 3);
  EXPECT_GE(std::popcount(threads_seen[1].load()), 3);
}

TEST(ThreadPool, DoesNotInheritTheFloatModeOfItsCreator) {
  const ScopedFloatMode flushing(ScopedFloatMode::kFlushSubnormals);
  ThreadPool pool(2);
  std::atomic<float> doubled = -1;
  const volatile float tiny = 1e-40F;
  pool.ParallelFor(2, [&](int64_t, int thread) {
    if (thread == 1) doubled = tiny * 2;
    while (doubled < 0) std::this_thread::yield();
  });
  EXPECT_NE(std::bit_cast<uint32_t>(doubled.load()), 0);
}

TEST(GrainTuner, SettlesOnTheGrainOfTheFastestTrips) {
  GrainTuner tuner;
  double fastest = 0;
  GrainTuner::Trip trip = tuner.Next();
  for (; trip.trial >= 0; trip = tuner.Next()) {
    if (trip.trial == 1) fastest = trip.grain;
    tuner.Report(trip.trial, trip.trial == 1 ? 10 : 20);
  }
  EXPECT_EQ(trip.grain, fastest);
}

}  // namespace
}  // namespace hlod::cpu
