#include <atomic>
#include <bit>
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
