#include "backends/executable.h"

#include <utility>

namespace hlod {

std::shared_ptr<Event> Executable::Start(std::vector<const void*> arguments,
                                         std::vector<void*> results, const RunOptions& options,
                                         RunQueue& queue, RunQueue::Events after,
                                         std::shared_ptr<const void> keep) const {
  auto run = [this, arguments = std::move(arguments), results = std::move(results), options,
              keep = std::move(keep)] { return Run(arguments, results, options); };
  return queue.Add(std::move(run), std::move(after));
}

}  // namespace hlod
