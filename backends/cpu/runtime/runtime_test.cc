#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include "backends/cpu/runtime/core_count.h"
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

TEST(CgroupCoreQuota, TakesTheTightestOfTheAncestors) {
  const std::filesystem::path mount = testing::TempDir() + "/cgroup";
  std::filesystem::create_directories(mount / "pod/container");
  std::ofstream(mount / "pod/container/cpu.max") << "max 100000\n";
  EXPECT_EQ(CgroupCoreQuota(mount, "0::/pod/container\n"), std::nullopt);
  std::ofstream(mount / "pod/cpu.max") << "300000 100000\n";
  EXPECT_EQ(CgroupCoreQuota(mount, "0::/pod/container\n"), 3);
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
