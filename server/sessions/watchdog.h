#ifndef HLOD_SERVER_SESSIONS_WATCHDOG_H_
#define HLOD_SERVER_SESSIONS_WATCHDOG_H_

#include <functional>
#include <thread>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "compiler/base/cancellation.h"

namespace hlod {

// Turns conditions that must be polled, such as a call's cancellation, into flags that compiles and
// generated loops can read. One thread polls them all on a fixed beat, so that starting and ending
// a short call wakes nobody.
class Watchdog {
 public:
  class Watch {
   public:
    // `should_stop` is called on the watchdog's thread, and never after the destructor returns.
    Watch(Watchdog& watchdog, std::function<bool()> should_stop);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

    const CancelFlag* flag() const { return &flag_; }

   private:
    friend class Watchdog;

    Watchdog& watchdog_;
    std::function<bool()> should_stop_;
    CancelFlag flag_ = false;
  };

  Watchdog() : thread_(&Watchdog::Patrol, this) {}
  ~Watchdog() { stopped_.Notify(); }

 private:
  void Patrol();

  absl::Mutex mutex_;
  absl::flat_hash_set<Watch*> watches_ ABSL_GUARDED_BY(mutex_);
  absl::Notification stopped_;
  std::jthread thread_;
};

}  // namespace hlod

#endif  // HLOD_SERVER_SESSIONS_WATCHDOG_H_
