#ifndef HLOD_SERVER_COMPILE_PROGRAM_STORE_H_
#define HLOD_SERVER_COMPILE_PROGRAM_STORE_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "backends/lru_cache.h"
#include "backends/run_queue.h"
#include "server/cache/disk_cache.h"
#include "server/cache/shared_cache.h"
#include "server/monitoring/metrics.h"
#include "server/programs/program.h"

namespace hlod {

// The tiers of the compile cache as one: memory, the disk, and the fleet's store. A fault is logged
// and counted, and is otherwise a miss. Thread-safe.
class ProgramStore {
 public:
  struct Options {
    std::filesystem::path folder;  // Empty for no disk tier.
    int64_t disk_bytes = int64_t{10} << 30;
    int64_t memory_bytes = int64_t{1} << 30;
    SharedCache* shared = nullptr;  // If set, it must outlive the store.

    // Whether files are written after the call that makes them has returned. If the process is then
    // killed, the last ones are lost.
    bool writes_behind = false;
  };

  ProgramStore(const Options& options, const Targets& targets, Metrics& metrics);

  // These return null on a miss. The last is not counted as a look-up.
  std::shared_ptr<Program> Find(const std::string& key, const CancelFlag* cancel);
  std::shared_ptr<Program> FindByLink(const std::string& name, const CancelFlag* cancel);
  std::shared_ptr<Program> FindInMemory(const std::string& key) { return memory_.Find(key); }

  void Insert(const std::shared_ptr<Program>& program);
  void Link(const std::string& name, const std::string& key);

  // Returns once other nodes can find the program, or that is not worth waiting for. Requires
  // is_shared().
  void Share(const std::shared_ptr<Program>& program, const CancelFlag* cancel);
  bool is_shared() const { return shared_ != nullptr; }

  void AddStatus(v1::StatusResponse& status) const;

 private:
  std::shared_ptr<Program> FindOnDisk(const std::string& key);
  std::shared_ptr<Program> FindInShared(const std::string& key, const CancelFlag* cancel);
  absl::StatusOr<std::shared_ptr<Program>> ProgramOf(absl::StatusOr<v1::Artifact> artifact) const;
  void KeepLocally(const std::shared_ptr<Program>& program);
  void KeepInMemory(const std::shared_ptr<Program>& program);
  void Write(absl::AnyInvocable<absl::Status() &&> write);

  const Targets& targets_;
  Metrics& metrics_;
  LruCache<Program> memory_;
  LruCache<std::string> links_;
  std::optional<DiskCache> disk_;
  SharedCache* const shared_;
  std::optional<RunQueue> writer_;  // It uses all of the above.
};

}  // namespace hlod

#endif  // HLOD_SERVER_COMPILE_PROGRAM_STORE_H_
