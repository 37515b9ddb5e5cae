#include "backends/run_queue.h"

#include <atomic>
#include <vector>

#include "gmock/gmock.h"

namespace hlod {
namespace {

TEST(RunQueue, RunsInOrderAfterItsCallerHasGoneOn) {
  std::vector<int> order;
  const auto gate = std::make_shared<Event>();
  RunQueue queue;
  std::shared_ptr<Event> last;
  for (int i = 0; i < 3; ++i) {
    last = queue.Add(
        [&order, i] {
          order.push_back(i);
          return absl::OkStatus();
        },
        {gate});
  }
  EXPECT_FALSE(last->IsSet());
  gate->Set(absl::OkStatus());
  EXPECT_EQ(last->Await(), absl::OkStatus());
  EXPECT_THAT(order, testing::ElementsAre(0, 1, 2));
}

TEST(RunQueue, PassesAFailureOnlyToWhatDependsOnIt) {
  RunQueue queue;
  RunQueue other;
  const auto failed = queue.Add([] { return absl::InternalError("lost"); });
  const auto dependent = other.Add([] { return absl::UnknownError("it ran"); }, {failed});
  EXPECT_EQ(dependent->Await(), absl::InternalError("lost"));
  EXPECT_EQ(queue.Add(absl::OkStatus)->Await(), absl::OkStatus());
}

TEST(RunQueue, BoundsTheRunsInFlightAndEndsThemAll) {
  std::atomic<int> ended = 0;
  {
    RunQueue queue(4);
    for (int added = 1; added <= 1000; ++added) {
      queue.Add([&] {
        ++ended;
        return absl::OkStatus();
      });
      EXPECT_LE(added - ended, 4);
    }
  }
  EXPECT_EQ(ended, 1000);
}

}  // namespace
}  // namespace hlod
