#include "backends/run_queue.h"

#include <utility>

namespace hlod {

RunQueue::RunQueue(int max_in_flight)
    : max_in_flight_(max_in_flight), thread_([this] { Serve(); }) {}

RunQueue::~RunQueue() {
  const absl::MutexLock lock(mutex_);
  stopping_ = true;
}

std::shared_ptr<Event> RunQueue::Add(Work run, Events after) {
  auto done = std::make_shared<Event>();
  const auto has_room = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return in_flight_ < max_in_flight_;
  };
  const absl::MutexLock lock(mutex_, absl::Condition(&has_room));
  ++in_flight_;
  waiting_.push_back({std::move(run), std::move(after), done});
  return done;
}

void RunQueue::Drain() {
  const auto is_idle = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return in_flight_ == 0; };
  const absl::MutexLock lock(mutex_, absl::Condition(&is_idle));
}

void RunQueue::Serve() {
  const auto has_news = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return !waiting_.empty() || stopping_;
  };
  while (true) {
    Entry entry;
    {
      const absl::MutexLock lock(mutex_, absl::Condition(&has_news));
      if (waiting_.empty()) return;
      entry = std::move(waiting_.front());
      waiting_.pop_front();
    }
    absl::Status status;
    for (const std::shared_ptr<Event>& event : entry.after) status.Update(event->Await());
    if (status.ok()) status = std::move(entry.run)();
    entry.run = nullptr;
    entry.done->Set(status);
    const absl::MutexLock lock(mutex_);
    --in_flight_;
  }
}

}  // namespace hlod
