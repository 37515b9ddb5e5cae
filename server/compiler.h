#ifndef HLOD_SERVER_COMPILER_H_
#define HLOD_SERVER_COMPILER_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "compiler/hlo/module_limits.h"
#include "protos/service.pb.h"
#include "server/cache/disk_cache.h"
#include "server/cache/lru_cache.h"
#include "server/call.h"
#include "server/metrics.h"
#include "server/program.h"
#include "server/target.h"

namespace hlod {

// A shared program, with what only one client knows of it.
struct NamedProgram {
  std::shared_ptr<Program> program;
  std::vector<std::string> instruction_names;  // By origin. Empty after a request by key.
};

// Answers compile requests from memory, from disk, or with a target's compiler. Requests run on
// their callers' threads, at once unless they have the same key.
class Compiler {
 public:
  struct Options {
    std::filesystem::path cache_folder;  // Empty for no disk cache.
    int64_t memory_cache_bytes = int64_t{1} << 30;
    ModuleLimits limits;
  };

  Compiler(std::vector<Target> targets, const Options& options, Metrics& metrics);

  // When this returns, a new artifact is on disk unless the disk failed, which is only logged.
  absl::StatusOr<NamedProgram> Compile(const v1::CompileRequest& request, const Call& call,
                                       v1::CompileResponse& response);

  const std::vector<Target>& targets() const { return targets_; }
  LruCache<Program>::Usage cache_usage() const { return memory_.usage(); }

 private:
  struct Job;

  absl::StatusOr<const Target*> TargetNamed(std::string_view name) const;
  absl::StatusOr<NamedProgram> FindByKey(const std::string& key, const Call& call);
  absl::StatusOr<NamedProgram> CompileModule(const v1::CompileRequest& request, const Call& call,
                                             v1::CompileResponse& response);
  absl::StatusOr<std::shared_ptr<Program>> FindOrBuild(Job& job);
  absl::StatusOr<std::shared_ptr<Program>> Build(Job& job);

  // Returns null on a miss.
  std::shared_ptr<Program> Find(const std::string& key, const Call& call);
  absl::StatusOr<std::shared_ptr<Program>> ReadFromDisk(const std::string& key) const;
  void Remember(const std::shared_ptr<Program>& program);

  // Waits until no other request holds `key`, and takes it.
  absl::Status Claim(const std::string& key, const Call& call);
  void Release(const std::string& key);

  const std::vector<Target> targets_;
  const ModuleLimits limits_;
  Metrics& metrics_;
  LruCache<Program> memory_;
  std::optional<DiskCache> disk_;

  absl::Mutex mutex_;
  absl::flat_hash_set<std::string> claimed_keys_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace hlod

#endif  // HLOD_SERVER_COMPILER_H_
