#ifndef HLOD_SERVER_PROGRAM_STORE_H_
#define HLOD_SERVER_PROGRAM_STORE_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/cache/disk_cache.h"
#include "server/cache/lru_cache.h"
#include "server/metrics.h"
#include "server/program.h"

namespace hlod {

// The two tiers of the compile cache as one. A fault of the disk is logged and counted, and is
// otherwise a miss. Thread-safe.
class ProgramStore {
 public:
  struct Options {
    std::filesystem::path folder;  // Empty for no disk tier.
    int64_t disk_bytes = int64_t{10} << 30;
    int64_t memory_bytes = int64_t{1} << 30;
  };

  ProgramStore(const Options& options, absl::Span<const Target> targets, Metrics& metrics);

  // These return null on a miss. The last is not counted as a look-up.
  std::shared_ptr<Program> Find(const std::string& key);
  std::shared_ptr<Program> FindByLink(const std::string& name);
  std::shared_ptr<Program> FindInMemory(const std::string& key) { return memory_.Find(key); }

  void Insert(const std::shared_ptr<Program>& program);
  void Link(const std::string& name, const std::string& key);

  void AddStatus(v1::StatusResponse& status) const;

 private:
  absl::StatusOr<std::shared_ptr<Program>> ReadFromDisk(const std::string& key) const;
  void KeepInMemory(const std::shared_ptr<Program>& program);
  void CheckWrite(const absl::Status& status);

  const absl::Span<const Target> targets_;
  Metrics& metrics_;
  LruCache<Program> memory_;
  LruCache<std::string> links_;
  std::optional<DiskCache> disk_;
};

}  // namespace hlod

#endif  // HLOD_SERVER_PROGRAM_STORE_H_
