#include "server/workers/scheduler.h"

#include <future>
#include <memory>
#include <string>
#include <vector>

#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "client_libs/cpp/retry_hint.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace hlod {
namespace {

using ::testing::ElementsAre;

class UnusedWorker final : public Worker {
  absl::StatusOr<worker::Result> Do(const worker::Job&, const CancelFlag&,
                                    const OnProgress&) override {
    return absl::UnimplementedError("");
  }
};

std::vector<std::unique_ptr<Worker>> Workers(int count) {
  std::vector<std::unique_ptr<Worker>> workers(count);
  for (auto& worker : workers) worker = std::make_unique<UnusedWorker>();
  return workers;
}

// One worker, on which each task waits for `gate_` and then records its name.
class SchedulerTest : public testing::Test {
 protected:
  // Returns once the task waits. Its key is its name, whose first letter is its client.
  std::future<absl::Status> Start(const std::string& name, const CancelFlag* cancel = nullptr) {
    const auto is_waiting = std::make_shared<std::atomic<bool>>(false);
    const auto work = [this, name](Worker&, const CancelFlag& cancelled,
                                   const OnProgress&) -> absl::StatusOr<Scheduler::Product> {
      while (!gate_.WaitForNotificationWithTimeout(absl::Milliseconds(1))) {
        if (cancelled) return absl::CancelledError();
      }
      finished_.push_back(name);
      return Scheduler::Product{};
    };
    auto status = std::async(std::launch::async, [=, this] {
      const Call call{.client = std::string_view(name).substr(0, 1),
                      .cancel = cancel,
                      .on_progress = [&](const v1::Progress&) { *is_waiting = true; }};
      const absl::Status result = scheduler_.Run(name, work, call).status();
      *is_waiting = true;
      return result;
    });
    while (!*is_waiting) absl::SleepFor(absl::Milliseconds(1));
    return status;
  }

  absl::Notification gate_;
  std::vector<std::string> finished_;
  Scheduler scheduler_{Workers(1), /*max_queued=*/3};
};

TEST_F(SchedulerTest, ClientsTakeTurnsAndTheGreediestIsRefused) {
  auto a1 = Start("a1"), a2 = Start("a2"), a3 = Start("a3"), a4 = Start("a4");
  const absl::Status refusal = Start("a5").get();
  EXPECT_TRUE(absl::IsResourceExhausted(refusal));
  EXPECT_GT(RetryHintOf(refusal), absl::ZeroDuration());
  auto b1 = Start("b1");
  EXPECT_TRUE(absl::IsResourceExhausted(a4.get()));
  gate_.Notify();
  for (auto* each : {&a1, &a2, &a3, &b1}) EXPECT_TRUE(each->get().ok());
  EXPECT_THAT(finished_, ElementsAre("a1", "a2", "b1", "a3"));
}

TEST_F(SchedulerTest, ASharedTaskOutlivesItsFirstWaiter) {
  CancelFlag cancel = false;
  auto first = Start("a", &cancel), second = Start("a");
  cancel = true;
  EXPECT_TRUE(absl::IsCancelled(first.get()));
  gate_.Notify();
  EXPECT_TRUE(second.get().ok());
  EXPECT_THAT(finished_, ElementsAre("a"));
}

TEST_F(SchedulerTest, ATaskEndsWithItsLastWaiter) {
  CancelFlag cancel = false;
  auto running = Start("a", &cancel), queued = Start("b", &cancel);
  cancel = true;
  EXPECT_TRUE(absl::IsCancelled(running.get()));
  EXPECT_TRUE(absl::IsCancelled(queued.get()));
  auto next = Start("c");
  gate_.Notify();
  EXPECT_TRUE(next.get().ok());
  EXPECT_THAT(finished_, ElementsAre("c"));
}

TEST(SchedulerOrderTest, ReusesTheWorkerThatWasBusyLast) {
  Scheduler scheduler(Workers(3), 0);
  std::vector<Worker*> used;
  const auto work = [&](Worker& worker, const CancelFlag&, const OnProgress&) {
    used.push_back(&worker);
    return Scheduler::Product{};
  };
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(scheduler.Run("", work, {}).ok());
  EXPECT_THAT(used, ElementsAre(used[0], used[0], used[0]));
}

}  // namespace
}  // namespace hlod
