#include "client_libs/pjrt/dispatcher.h"

#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <tuple>
#include <vector>

#include "client_libs/pjrt/interrupts.h"

namespace hlod::pjrt {
namespace {

constexpr int kMaxInFlight = 32;
constexpr absl::Duration kMaxBacklog = absl::Milliseconds(500);

struct Dispatcher {
  RunQueue queue{kMaxInFlight};
  absl::Mutex mutex;
  int in_flight ABSL_GUARDED_BY(mutex) = 0;
  absl::Duration backlog ABSL_GUARDED_BY(mutex);
  std::vector<absl::AnyInvocable<void()>> loans ABSL_GUARDED_BY(mutex);
};

std::atomic<bool> is_forked = false;
std::atomic<bool> has_loans = false;
thread_local bool is_queues_thread = false;

Dispatcher& TheDispatcher();

void Drain() {
  if (CanDispatch()) TheDispatcher().queue.Drain();
}

Dispatcher& TheDispatcher() {
  static Dispatcher* const dispatcher = [] {
    pthread_atfork(Drain, nullptr, [] { is_forked = true; });
    // By now nothing can read a result, and the libraries that a run uses are about to go.
    std::ignore = std::atexit([] {
      CancelAllRuns();
      Drain();
    });
    return new Dispatcher;
  }();
  return *dispatcher;
}

}  // namespace

bool CanDispatch() { return !is_forked && !is_queues_thread; }

std::shared_ptr<Event> Dispatch(RunQueue::Work run, RunQueue::Events after,
                                absl::Duration expected) {
  Dispatcher& d = TheDispatcher();
  {
    // The next run may always wait its turn, so that the queue's thread is never idle.
    const auto has_room = [&]() ABSL_SHARED_LOCKS_REQUIRED(d.mutex) {
      return d.in_flight < 2 || d.backlog + expected <= kMaxBacklog;
    };
    const absl::MutexLock lock(d.mutex, absl::Condition(&has_room));
    ++d.in_flight;
    d.backlog += expected;
  }
  auto marked = [run = std::move(run)]() mutable {
    is_queues_thread = true;
    return std::move(run)();
  };
  std::shared_ptr<Event> done = d.queue.Add(std::move(marked), std::move(after));
  done->Notify([&d, expected](const absl::Status&) {
    const absl::MutexLock lock(d.mutex);
    --d.in_flight;
    d.backlog -= expected;
  });
  return done;
}

void ReturnLoan(absl::AnyInvocable<void()> release) {
  if (!is_queues_thread) return release();
  Dispatcher& d = TheDispatcher();
  const absl::MutexLock lock(d.mutex);
  d.loans.push_back(std::move(release));
  has_loans = true;
}

void ReleaseLoans() {
  if (!has_loans.load(std::memory_order_relaxed) || is_queues_thread) return;
  Dispatcher& d = TheDispatcher();
  std::vector<absl::AnyInvocable<void()>> loans;
  {
    const absl::MutexLock lock(d.mutex);
    loans.swap(d.loans);
    has_loans = false;
  }
  for (auto& release : loans) release();
}

}  // namespace hlod::pjrt
