#ifndef HLOD_SERVER_WORKERS_SCHEDULER_H_
#define HLOD_SERVER_WORKERS_SCHEDULER_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "protos/worker.pb.h"
#include "server/programs/call.h"
#include "server/programs/program.h"
#include "server/workers/worker.h"

namespace hlod {

// Gives tasks to workers. Clients take turns, and the worker that was busy last goes first, since
// its caches are the warmest. Thread-safe.
class Scheduler {
 public:
  struct Product {
    std::shared_ptr<Program> program;
    bool was_cached = false;
    worker::Result rest;
  };

  // It runs on a thread of the scheduler, and may outlive the call that brought it.
  using Work =
      std::function<absl::StatusOr<Product>(Worker&, const CancelFlag&, const OnProgress&)>;

  struct Outcome {
    std::shared_ptr<const Product> product;
    bool was_shared = false;  // Another call's work made it.
  };

  Scheduler(std::vector<std::unique_ptr<Worker>> workers, int64_t max_queued);
  ~Scheduler();  // Requires that no call waits.

  // Waits for `work`, or for the unfinished task with the same key, unless that is empty. A task is
  // cancelled when its last waiter is. If the queue is full, the client with the most tasks in it
  // loses its latest to RESOURCE_EXHAUSTED.
  absl::StatusOr<Outcome> Run(const std::string& key, Work work, const Call& call);

  void AddStatus(v1::StatusResponse& status) const;

 private:
  struct Task;
  using SharedTask = std::shared_ptr<Task>;

  struct Slot {
    std::unique_ptr<Worker> worker;
    SharedTask task;
    std::jthread thread;
  };

  struct ClientQueue {
    std::string client;
    std::deque<SharedTask> tasks;  // Never empty.
  };

  absl::Status Enqueue(const SharedTask& task) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Dequeue(const SharedTask& task) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Dispatch() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Finish(Task& task, absl::StatusOr<Product> product) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void StopSharing(const Task& task) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Wait(const SharedTask& task, const Call& call) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  void Serve(Slot& slot);
  SharedTask AwaitTask(Slot& slot);  // Returns null when the scheduler stops.

  const int64_t max_queued_;

  mutable absl::Mutex mutex_;  // It guards the slots' tasks and the tasks' fields too.
  std::list<ClientQueue> queues_ ABSL_GUARDED_BY(mutex_);  // The next to have a turn is first.
  int64_t queued_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::flat_hash_map<std::string, SharedTask> by_key_ ABSL_GUARDED_BY(mutex_);
  std::vector<Slot*> idle_ ABSL_GUARDED_BY(mutex_);  // The one that was busy last is last.
  double typical_seconds_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::list<Slot> slots_;
};

}  // namespace hlod

#endif  // HLOD_SERVER_WORKERS_SCHEDULER_H_
