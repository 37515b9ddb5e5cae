#include "server/cache/shared_cache.h"

#include <algorithm>
#include <new>
#include <utility>

#include "absl/time/clock.h"
#include "compiler/base/status_macros.h"
#include "server/monitoring/log.h"

namespace hlod {
namespace {

constexpr int kUploaders = 4;
constexpr int kUploadAttempts = 3;
constexpr absl::Duration kUploadPatience = absl::Seconds(30);
constexpr absl::Duration kRestTime = absl::Seconds(5);
constexpr absl::Duration kCancelInterval = absl::Milliseconds(20);

// A waiting upload keeps its program in memory.
constexpr size_t kMaxPendingUploads = 4096;
constexpr int64_t kMaxPendingBytes = int64_t{1} << 30;

constexpr size_t kMaxKnownKeys = 1 << 16;

std::string ObjectName(const std::string& key) { return key + ".signed"; }

const char* ResultOf(const absl::Status& lookup) {
  if (lookup.ok()) return "hit";
  if (absl::IsNotFound(lookup)) return "miss";
  return absl::IsDataLoss(lookup) ? "damaged" : "error";
}

}  // namespace

absl::StatusOr<std::unique_ptr<SharedCache>> SharedCache::Open(const Options& options,
                                                               Metrics& metrics) {
  HLOD_ASSIGN_OR_RETURN(Bucket bucket, Bucket::Open(options.bucket));
  HLOD_ASSIGN_OR_RETURN(FleetKeys keys, FleetKeys::Read(options.fleet_keys));
  return std::unique_ptr<SharedCache>(
      new SharedCache(options, std::move(bucket), std::move(keys), metrics));
}

SharedCache::SharedCache(const Options& options, Bucket bucket, FleetKeys keys, Metrics& metrics)
    : location_(options.bucket.location),
      patience_(absl::Seconds(options.lookup_seconds)),
      bucket_(std::move(bucket)),
      keys_(std::move(keys)),
      metrics_(metrics) {
  for (int i = 0; i < kUploaders; ++i) uploaders_.emplace_back(&SharedCache::ServeUploads, this);
}

SharedCache::~SharedCache() {
  const absl::MutexLock lock(mutex_);
  is_stopping_ = true;
}

std::optional<v1::Artifact> SharedCache::Find(const std::string& key, const CancelFlag* cancel) {
  if (!MayLookUp()) {
    metrics_.CountCacheLookup("shared", "error");
    return std::nullopt;
  }
  absl::StatusOr<v1::Artifact> artifact = Download(key, cancel);
  const absl::Status& status = artifact.status();
  if (absl::IsCancelled(status)) return std::nullopt;
  metrics_.CountCacheLookup("shared", ResultOf(status));
  if (!status.ok() && !absl::IsNotFound(status)) {
    Log(LogLevel::kWarning, absl::IsDataLoss(status) ? "shared_entry_refused" : "lookup_failed",
        {{"url", bucket_.url() + ObjectName(key)}, {"message", status.message()}});
  }
  const absl::MutexLock lock(mutex_);
  is_failing_ = false;
  rests_until_ = absl::InfinitePast();
  if (absl::IsUnavailable(status)) Rest();
  if (!status.ok()) {
    stored_.erase(key);
    return std::nullopt;
  }
  NoteStored(key);
  return *std::move(artifact);
}

void SharedCache::Offer(std::shared_ptr<const v1::Artifact> artifact) {
  const absl::MutexLock lock(mutex_);
  if (stored_.contains(artifact->key()) || pending_.contains(artifact->key())) return;
  if (pending_.size() >= kMaxPendingUploads || pending_bytes_ >= kMaxPendingBytes) {
    return metrics_.CountUpload("dropped");
  }
  pending_.insert(artifact->key());
  pending_bytes_ += std::ssize(artifact->program());
  queue_.push_back(std::move(artifact));
}

void SharedCache::AwaitUpload(const v1::Artifact& artifact, const CancelFlag* cancel) const {
  absl::Duration compile_time;
  for (const auto& phase : artifact.statistics().phases()) {
    compile_time += absl::Seconds(phase.seconds());
  }
  const absl::Time deadline = absl::Now() + std::max(patience_, compile_time);
  const auto has_ended = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return !pending_.contains(artifact.key());
  };
  const absl::MutexLock lock(mutex_);
  while (!IsResting() && absl::Now() < deadline && CheckCancelled(cancel).ok()) {
    if (mutex_.AwaitWithTimeout(absl::Condition(&has_ended), kCancelInterval)) return;
  }
}

void SharedCache::AwaitAllUploads(absl::Time deadline) const {
  const auto is_done = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return pending_.empty(); };
  const absl::MutexLock lock(mutex_);
  while (!IsResting() && absl::Now() < deadline) {
    if (mutex_.AwaitWithTimeout(absl::Condition(&is_done), kCancelInterval)) return;
  }
}

void SharedCache::AddStatus(v1::StatusResponse& status) const {
  v1::StatusResponse::SharedCache& shared = *status.mutable_shared_cache();
  shared.set_location(location_);
  const absl::MutexLock lock(mutex_);
  shared.set_pending_uploads(std::ssize(pending_));
  shared.set_is_failing(is_failing_);
}

absl::StatusOr<v1::Artifact> SharedCache::Download(const std::string& key,
                                                   const CancelFlag* cancel) const {
  HLOD_ASSIGN_OR_RETURN(const std::string entry, bucket_.Get(ObjectName(key), patience_, cancel));
  return keys_.Open(entry, key);
}

void SharedCache::ServeUploads() {
  const auto has_news = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return is_stopping_ || !queue_.empty();
  };
  while (true) {
    std::shared_ptr<const v1::Artifact> artifact;
    {
      const absl::MutexLock lock(mutex_);
      mutex_.Await(absl::Condition(&has_news));
      if (is_stopping_) return;
      artifact = std::move(queue_.front());
      queue_.pop_front();
    }
    absl::Status status;
    try {
      status = Upload(*artifact);
    } catch (const std::bad_alloc&) {
      status = absl::ResourceExhaustedError("the daemon ran out of memory");
    }
    metrics_.CountUpload(status.ok() ? "ok" : "failed");
    if (!status.ok()) {
      Log(LogLevel::kWarning, "upload_failed",
          {{"url", bucket_.url() + ObjectName(artifact->key())}, {"message", status.message()}});
    }
    const absl::MutexLock lock(mutex_);
    if (status.ok()) NoteStored(artifact->key());
    pending_.erase(artifact->key());
    pending_bytes_ -= std::ssize(artifact->program());
  }
}

absl::Status SharedCache::Upload(const v1::Artifact& artifact) {
  HLOD_ASSIGN_OR_RETURN(const std::string entry, keys_.Sign(artifact));
  const auto is_stopping = [this] { return is_stopping_.load(); };
  for (int attempt = 1;; ++attempt) {
    absl::Status status = bucket_.Put(ObjectName(artifact.key()), entry,
                                      std::max(patience_, kUploadPatience), &is_stopping_);
    if (!absl::IsUnavailable(status)) return status;
    const absl::MutexLock lock(mutex_);
    Rest();
    if (attempt == kUploadAttempts ||
        mutex_.AwaitWithTimeout(absl::Condition(&is_stopping), attempt * kRestTime)) {
      return status;
    }
  }
}

// After a rest, one look-up finds out whether the store is back, while the others still pass it by.
bool SharedCache::MayLookUp() {
  const absl::MutexLock lock(mutex_);
  if (IsResting()) return false;
  if (is_failing_) rests_until_ = absl::Now() + patience_;
  return true;
}

bool SharedCache::IsResting() const { return absl::Now() < rests_until_; }

void SharedCache::Rest() {
  is_failing_ = true;
  rests_until_ = absl::Now() + kRestTime;
}

void SharedCache::NoteStored(const std::string& key) {
  if (stored_.size() >= kMaxKnownKeys) stored_.clear();  // Forgetting costs only an upload.
  stored_.insert(key);
}

}  // namespace hlod
