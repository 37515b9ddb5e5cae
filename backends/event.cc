#include "backends/event.h"

#include <utility>

namespace hlod {

void Event::Set(const absl::Status& status) {
  std::vector<Listener> listeners;
  {
    const absl::MutexLock lock(mutex_);
    status_ = status;
    listeners.swap(listeners_);
  }
  for (const Listener& listener : listeners) listener(status);
}

bool Event::IsSet() const {
  const absl::MutexLock lock(mutex_);
  return status_.has_value();
}

absl::Status Event::Await() const {
  const auto is_set = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return status_.has_value(); };
  const absl::MutexLock lock(mutex_, absl::Condition(&is_set));
  return *status_;
}

void Event::Notify(Listener listener) {
  {
    const absl::MutexLock lock(mutex_);
    if (!status_.has_value()) return listeners_.push_back(std::move(listener));
  }
  listener(Await());
}

}  // namespace hlod
