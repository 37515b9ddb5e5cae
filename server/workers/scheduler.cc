#include "server/workers/scheduler.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client_libs/cpp/retry_hint.h"
#include "compiler/base/status_macros.h"

namespace hlod {
namespace {

constexpr absl::Duration kCancelInterval = absl::Milliseconds(20);
constexpr absl::Duration kProgressInterval = absl::Milliseconds(250);
constexpr absl::Duration kPrepareInterval = absl::Milliseconds(500);

}  // namespace

struct Scheduler::Task {
  v1::Progress CurrentProgress() const {
    v1::Progress current = progress;
    current.set_seconds(absl::ToDoubleSeconds(absl::Now() - start));
    return current;
  }

  std::string key;
  std::string client;
  Work work;
  absl::Time start = absl::Now();
  CancelFlag cancel = false;
  int waiters = 0;
  bool is_queued = false;
  bool is_done = false;
  v1::Progress progress;
  absl::StatusOr<std::shared_ptr<const Product>> product;
};

Scheduler::Scheduler(std::vector<std::unique_ptr<Worker>> workers, int64_t max_queued)
    : max_queued_(max_queued) {
  const absl::MutexLock lock(mutex_);
  for (std::unique_ptr<Worker>& worker : workers) {
    Slot& slot = slots_.emplace_back(std::move(worker));
    idle_.push_back(&slot);
    slot.thread = std::jthread([this, &slot] { Serve(slot); });
  }
}

Scheduler::~Scheduler() {
  {
    const absl::MutexLock lock(mutex_);
    is_stopping_ = true;
  }
  for (Slot& slot : slots_) slot.thread.join();
}

absl::StatusOr<Scheduler::Outcome> Scheduler::Run(const std::string& key, Work work,
                                                  const Call& call) {
  const absl::MutexLock lock(mutex_);
  const auto found = by_key_.find(key);
  const bool is_shared = found != by_key_.end();
  const SharedTask task =
      is_shared ? found->second
                : std::make_shared<Task>(key, std::string(call.client), std::move(work));
  if (!is_shared) {
    task->progress.set_phase("queued");
    HLOD_RETURN_IF_ERROR(Enqueue(task));
    if (!key.empty()) by_key_[key] = task;
    Dispatch();
  }
  HLOD_RETURN_IF_ERROR(Wait(task, call));
  HLOD_RETURN_IF_ERROR(task->product.status());
  return Outcome{.product = *task->product, .was_shared = is_shared};
}

void Scheduler::AddStatus(v1::StatusResponse& status) const {
  const absl::MutexLock lock(mutex_);
  status.set_workers(std::ssize(slots_));
  status.set_queued_compiles(queued_);
  for (const Slot& slot : slots_) {
    if (slot.task != nullptr) *status.add_running_compiles() = slot.task->CurrentProgress();
  }
}

absl::Status Scheduler::Enqueue(const SharedTask& task) {
  const auto length = [](const ClientQueue& queue) { return queue.tasks.size(); };
  auto own = std::ranges::find(queues_, task->client, &ClientQueue::client);
  if (queued_ >= max_queued_ && idle_.empty()) {
    const absl::Status refusal = WithRetryHint(
        absl::StrCat("the compile queue is full at its limit of ", max_queued_),
        std::clamp(absl::Seconds(typical_seconds_), absl::Milliseconds(100), absl::Seconds(5)));
    const auto longest = std::ranges::max_element(queues_, {}, length);
    const size_t own_length = own == queues_.end() ? 0 : length(*own);
    if (longest == queues_.end() || length(*longest) <= own_length + 1) return refusal;
    const SharedTask displaced = longest->tasks.back();
    Dequeue(displaced);
    Finish(*displaced, refusal);
  }
  if (own == queues_.end()) own = queues_.insert(queues_.end(), {.client = task->client});
  own->tasks.push_back(task);
  task->is_queued = true;
  ++queued_;
  return absl::OkStatus();
}

void Scheduler::Dequeue(const SharedTask& task) {
  const auto queue = std::ranges::find(queues_, task->client, &ClientQueue::client);
  queue->tasks.erase(std::ranges::find(queue->tasks, task));
  if (queue->tasks.empty()) queues_.erase(queue);
  task->is_queued = false;
  --queued_;
}

void Scheduler::Dispatch() {
  while (!idle_.empty() && !queues_.empty()) {
    Slot& slot = *idle_.back();
    idle_.pop_back();
    slot.task = queues_.front().tasks.front();
    slot.task->progress.set_phase("read");
    queues_.splice(queues_.end(), queues_, queues_.begin());
    Dequeue(slot.task);
  }
}

void Scheduler::Finish(Task& task, absl::StatusOr<Product> product) {
  StopSharing(task);
  task.is_done = true;
  if (product.ok()) {
    task.product = std::make_shared<const Product>(*std::move(product));
  } else {
    task.product = product.status();
  }
}

void Scheduler::StopSharing(const Task& task) {
  const auto found = by_key_.find(task.key);
  if (found != by_key_.end() && found->second.get() == &task) by_key_.erase(found);
}

absl::Status Scheduler::Wait(const SharedTask& task, const Call& call) {
  ++task->waiters;
  absl::Time next_report = absl::Now() + kProgressInterval;
  while (!mutex_.AwaitWithTimeout(absl::Condition(&task->is_done), kCancelInterval)) {
    if (absl::Status cancelled = CheckCancelled(call.cancel); !cancelled.ok()) {
      if (--task->waiters > 0) return cancelled;
      task->cancel = true;
      StopSharing(*task);
      if (task->is_queued) Dequeue(task);
      return cancelled;
    }
    if (call.on_progress && absl::Now() >= next_report) {
      const v1::Progress progress = task->CurrentProgress();
      mutex_.unlock();  // The client may be slow to read.
      call.on_progress(progress);
      mutex_.lock();
      next_report = absl::Now() + kProgressInterval;
    }
  }
  return absl::OkStatus();
}

void Scheduler::Serve(Slot& slot) {
  while (const SharedTask task = AwaitTask(slot)) {
    const absl::Time start = absl::Now();
    const Work work = std::move(task->work);
    absl::StatusOr<Product> product = work(*slot.worker, task->cancel, [&](const auto& progress) {
      const absl::MutexLock lock(mutex_);
      task->progress = progress;
    });
    const bool has_failed = !product.ok();

    const absl::MutexLock lock(mutex_);
    typical_seconds_ += (absl::ToDoubleSeconds(absl::Now() - start) - typical_seconds_) / 8;
    Finish(*task, std::move(product));
    slot.task = nullptr;
    // After a cancellation or a crash, the worker is a new and cold one.
    const bool is_cold = has_failed && !absl::IsInvalidArgument(task->product.status());
    idle_.insert(is_cold ? idle_.begin() : idle_.end(), &slot);
    Dispatch();
  }
}

Scheduler::SharedTask Scheduler::AwaitTask(Slot& slot) {
  const auto has_news = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return slot.task != nullptr || is_stopping_;
  };
  while (true) {
    {
      const absl::MutexLock lock(mutex_);
      if (mutex_.AwaitWithTimeout(absl::Condition(&has_news), kPrepareInterval)) return slot.task;
    }
    slot.worker->Prepare();
  }
}

}  // namespace hlod
