#ifndef HLOD_SERVER_CACHE_SHARED_CACHE_H_
#define HLOD_SERVER_CACHE_SHARED_CACHE_H_

#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "compiler/base/cancellation.h"
#include "protos/artifact.pb.h"
#include "server/cache/bucket.h"
#include "server/cache/fleet_keys.h"
#include "server/monitoring/metrics.h"

namespace hlod {

// The tier of the compile cache that a fleet shares: signed artifacts in a bucket. A fault is
// logged and counted, and is otherwise a miss. A store that has failed to answer rests for a few
// seconds, during which nobody waits for it. Thread-safe.
class SharedCache {
 public:
  struct Options {
    Bucket::Options bucket;
    std::filesystem::path fleet_keys;
    double lookup_seconds = 2;
  };

  static absl::StatusOr<std::unique_ptr<SharedCache>> Open(const Options& options,
                                                           Metrics& metrics);
  ~SharedCache();  // Abandons the uploads.

  std::optional<v1::Artifact> Find(const std::string& key, const CancelFlag* cancel);

  // Uploads the artifact in the background, unless the store is known to have it.
  void Offer(std::shared_ptr<const v1::Artifact> artifact);

  // Waits for the upload of an offered artifact, but no longer than compiling it again would take,
  // or a look-up.
  void AwaitUpload(const v1::Artifact& artifact, const CancelFlag* cancel) const;

  void AwaitAllUploads(absl::Time deadline) const;

  void AddStatus(v1::StatusResponse& status) const;

 private:
  SharedCache(const Options& options, Bucket bucket, FleetKeys keys, Metrics& metrics);

  absl::StatusOr<v1::Artifact> Download(const std::string& key, const CancelFlag* cancel) const;
  void ServeUploads();
  absl::Status Upload(const v1::Artifact& artifact);

  bool MayLookUp();
  bool IsResting() const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  void Rest() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void NoteStored(const std::string& key) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string location_;
  const absl::Duration patience_;
  const Bucket bucket_;
  const FleetKeys keys_;
  Metrics& metrics_;
  CancelFlag is_stopping_ = false;  // Raised under the mutex.

  mutable absl::Mutex mutex_;
  bool is_failing_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Time rests_until_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  absl::flat_hash_set<std::string> stored_ ABSL_GUARDED_BY(mutex_);
  std::deque<std::shared_ptr<const v1::Artifact>> queue_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<std::string> pending_ ABSL_GUARDED_BY(mutex_);  // Queued, or on their way.
  int64_t pending_bytes_ ABSL_GUARDED_BY(mutex_) = 0;

  std::vector<std::jthread> uploaders_;
};

}  // namespace hlod

#endif  // HLOD_SERVER_CACHE_SHARED_CACHE_H_
