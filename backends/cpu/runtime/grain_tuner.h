#ifndef HLOD_BACKENDS_CPU_RUNTIME_GRAIN_TUNER_H_
#define HLOD_BACKENDS_CPU_RUNTIME_GRAIN_TUNER_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

namespace hlod::cpu {

// Finds out, for one loop, how much work a thread must get for sharing to pay. That depends on how
// far apart the cores are, and on how much data the steps of a trip pass between them, so it tries
// each choice for a few trips, now and then. The choice never affects a result. Thread-safe.
class GrainTuner {
 public:
  struct Trip {
    double grain;
    int trial;  // If not negative, the trip's time is to be reported under this number.
  };

  Trip Next() {
    // Not a read-modify-write: a count lost to another run does no harm.
    const int64_t count = count_.load(std::memory_order_relaxed);
    count_.store(count + 1, std::memory_order_relaxed);
    const auto trial = static_cast<int>(count % kPeriod / kTripsPerTrial);
    if (trial >= kChoices) return {kGrains[best_], -1};
    if (count % kTripsPerTrial == 0) least_[trial] = INT64_MAX;
    return {kGrains[trial], trial};
  }

  void Report(int trial, int64_t nanoseconds) {
    least_[trial] = std::min(least_[trial].load(), nanoseconds);
    best_ = std::ranges::min_element(least_, {}, [](const auto& x) { return x.load(); }) -
            least_.begin();
  }

 private:
  static constexpr int kChoices = 3;
  static constexpr double kGrains[kChoices] = {5'000, 25'000, 150'000};
  static constexpr int64_t kTripsPerTrial = 4;
  static constexpr int64_t kPeriod = 512;

  std::atomic<int64_t> count_ = 0;
  std::atomic<int64_t> best_ = 0;
  std::array<std::atomic<int64_t>, kChoices> least_{};
};

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_GRAIN_TUNER_H_
