#ifndef HLOD_BACKENDS_EVENT_H_
#define HLOD_BACKENDS_EVENT_H_

#include <functional>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"

namespace hlod {

// The outcome of something that may not have ended yet. Thread-safe.
class Event {
 public:
  using Listener = std::function<void(const absl::Status&)>;

  void Set(const absl::Status& status);  // Once.
  bool IsSet() const;
  absl::Status Await() const;

  // Calls it now, or on the thread that calls Set.
  void Notify(Listener listener);

 private:
  mutable absl::Mutex mutex_;
  std::optional<absl::Status> status_ ABSL_GUARDED_BY(mutex_);
  std::vector<Listener> listeners_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace hlod

#endif  // HLOD_BACKENDS_EVENT_H_
