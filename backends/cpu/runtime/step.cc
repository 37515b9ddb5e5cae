#include "backends/cpu/runtime/step.h"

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

void Frame::ParallelRanges(int64_t count, double cycles,
                           absl::FunctionRef<void(int64_t, int64_t)> body) const {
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
