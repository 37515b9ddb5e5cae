#include "server/sessions/watchdog.h"

#include "absl/time/time.h"

namespace hlod {

Watchdog::Watch::Watch(Watchdog& watchdog, std::function<bool()> should_stop)
    : watchdog_(watchdog), should_stop_(std::move(should_stop)) {
  const absl::MutexLock lock(watchdog_.mutex_);
  watchdog_.watches_.insert(this);
}

Watchdog::Watch::~Watch() {
  const absl::MutexLock lock(watchdog_.mutex_);
  watchdog_.watches_.erase(this);
}

void Watchdog::Patrol() {
  constexpr absl::Duration kBeat = absl::Milliseconds(50);
  while (!stopped_.WaitForNotificationWithTimeout(kBeat)) {
    const absl::MutexLock lock(mutex_);
    for (Watch* watch : watches_) {
      if (watch->should_stop_()) watch->flag_ = true;
    }
  }
}

}  // namespace hlod
