#ifndef HLOD_BACKENDS_RUN_QUEUE_H_
#define HLOD_BACKENDS_RUN_QUEUE_H_

#include <deque>
#include <memory>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "backends/event.h"

namespace hlod {

// Carries out runs one after another on a thread of its own, as a GPU's stream does, while their
// caller goes on. Runs on different queues overlap. Thread-safe.
class RunQueue {
 public:
  using Work = absl::AnyInvocable<absl::Status() &&>;
  using Events = std::vector<std::shared_ptr<Event>>;

  // Add waits while this many runs have not ended, which bounds the memory that they hold.
  explicit RunQueue(int max_in_flight = 32);

  // Waits for all runs.
  ~RunQueue();

  // Waits until no run is in flight.
  void Drain();

  // The run starts once `after` have ended. If one of them failed, it ends with that error instead.
  // `run` is destroyed before the event is set.
  std::shared_ptr<Event> Add(Work run, Events after = {});

 private:
  struct Entry {
    Work run;
    Events after;
    std::shared_ptr<Event> done;
  };

  void Serve();

  const int max_in_flight_;
  absl::Mutex mutex_;
  std::deque<Entry> waiting_ ABSL_GUARDED_BY(mutex_);
  int in_flight_ ABSL_GUARDED_BY(mutex_) = 0;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread thread_;
};

}  // namespace hlod

#endif  // HLOD_BACKENDS_RUN_QUEUE_H_
