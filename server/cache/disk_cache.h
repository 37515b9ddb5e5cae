#ifndef HLOD_SERVER_CACHE_DISK_CACHE_H_
#define HLOD_SERVER_CACHE_DISK_CACHE_H_

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "protos/artifact.pb.h"

namespace hlod {

// A folder with a file for each artifact, and for each link from another name to an artifact's key.
// Threads and processes may share it without locks: a file appears whole, is checked whenever it is
// read, and tells its last use by its modification time. Other files there are left alone.
//
// Keys and names must pass IsCacheKey.
class DiskCache {
 public:
  struct File {
    enum class Kind { kArtifact, kLink, kUnfinished };

    std::filesystem::path path;
    std::string key;
    Kind kind = Kind::kArtifact;
    int64_t bytes = 0;  // In whole blocks of 4 KiB.
    absl::Time last_use;
  };

  DiskCache(std::filesystem::path folder, int64_t limit_bytes)
      : folder_(std::move(folder)), limit_bytes_(limit_bytes) {}

  // These return NOT_FOUND if there is no such file, and another error for one that is of no use.
  absl::StatusOr<v1::Artifact> Read(std::string_view key) const;
  absl::StatusOr<std::string> ReadLink(std::string_view name) const;

  // These replace whatever has the name, make the folder if it is missing, and keep to the limit.
  absl::Status Write(const v1::Artifact& artifact);
  absl::Status WriteLink(std::string_view name, std::string_view key);

  void MarkUsed(std::string_view key) const;
  void MarkLinkUsed(std::string_view name) const;

  std::vector<File> List() const;  // The most recently used first.

  // Removes what writers abandoned, then the least recently used files beyond `max_bytes`. Returns
  // how many it removed.
  int64_t Prune(int64_t max_bytes);

  int64_t limit_bytes() const { return limit_bytes_; }

  // As of the last prune, with what this object has written since.
  int64_t bytes() const { return pruned_bytes_ + written_bytes_; }

 private:
  std::filesystem::path PathOf(std::string_view key, std::string_view suffix) const;
  absl::Status Store(const std::filesystem::path& path, std::string_view contents);

  const std::filesystem::path folder_;
  const int64_t limit_bytes_;
  std::atomic<int64_t> pruned_bytes_ = 0;
  std::atomic<int64_t> written_bytes_ = 0;
};

}  // namespace hlod

#endif  // HLOD_SERVER_CACHE_DISK_CACHE_H_
