#include "backends/cpu/runtime/frame.h"

#include <algorithm>
#include <atomic>

#include "absl/strings/str_cat.h"
#include "backends/cpu/runtime/pages.h"

namespace hlod::cpu {
namespace {

constexpr double kRangesPerThread = 4;  // So that one that starts late can be helped.
constexpr double kMinCyclesPerSpareRange = 200'000;
constexpr double kCyclesBetweenPolls = 30e6;

}  // namespace

uint64_t NewExecution() {
  static std::atomic<uint64_t> count = 0;
  return ++count;
}

// A kernel that sees the flag ends early, so no step may follow it.
absl::Status Frame::RunStraight(absl::Span<const StepFunction> steps, int64_t times) const {
  for (; times > 0; --times) {
    for (const StepFunction& step : steps) {
      HLOD_RETURN_IF_ERROR(CheckCancelled(cancel));
      HLOD_RETURN_IF_ERROR(step(*this));
    }
  }
  return CheckCancelled(cancel);
}

absl::Status Frame::RunTimed(const StepFunction& step, StepProfile& entry) const {
  Frame reporting = *this;
  if (tiles.count == 1) {
    reporting.tasks = &entry.tasks;
  } else if (tile == 0) {
    entry.tasks = tiles.count;
  }
  const auto start = std::chrono::steady_clock::now();
  absl::Status status = step(reporting);
  const std::chrono::nanoseconds elapsed = std::chrono::steady_clock::now() - start;
  // Tiles run side by side, so each counts with its share of the threads.
  std::atomic_ref(entry.nanoseconds) += elapsed.count() / ThreadsFor(tiles.count);
  if (tile == 0) ++std::atomic_ref(entry.calls);
  return status;
}

void Frame::ParallelRanges(int64_t count, double cycles,
                           absl::FunctionRef<void(int64_t, int64_t)> body) const {
  if (cycles < 2 * grain && cycles < kMinCyclesPerSpareRange) {
    if (count > 0) body(0, count);
    return;
  }
  ReportTasks(count, cycles);
  double wanted = std::min<double>(cycles / grain, threads());
  wanted =
      std::max(wanted, std::min(cycles / kMinCyclesPerSpareRange, threads() * kRangesPerThread));
  wanted = std::min(std::max(wanted, cycles / kCyclesBetweenPolls), 1e6);
  int64_t ranges = std::min(count, static_cast<int64_t>(wanted));
  if (ranges > threads()) ranges -= ranges % threads();
  if (ranges <= 1 || pool == nullptr) {
    if (count > 0) body(0, count);
    return;
  }
  auto start = [&](int64_t range) {
    return count / ranges * range + std::min(range, count % ranges);
  };
  pool->ParallelFor(ranges, [&](int64_t range, int) {
    if (!cancel->load(std::memory_order_relaxed)) body(start(range), start(range + 1));
  });
}

absl::Status Frame::ParallelRanges(int64_t count, double cycles, int64_t bytes,
                                   absl::FunctionRef<void(int64_t, int64_t, char*)> body) const {
  std::atomic<bool> failed = false;
  ParallelRanges(count, cycles, [&](int64_t begin, int64_t end) {
    absl::StatusOr<Pages> memory = BorrowScratch(bytes);
    if (!memory.ok()) {
      failed = true;
      return;
    }
    body(begin, end, memory->data());
    ReturnScratch(*std::move(memory));
  });
  if (!failed) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("could not allocate ", bytes, " bytes to work in"));
}

}  // namespace hlod::cpu
