#include "server/cache/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <system_error>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "backends/artifact/envelope.h"
#include "compiler/base/status_macros.h"
#include "server/base/file.h"
#include "server/cache/cache_key.h"

namespace hlod {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kArtifactSuffix = ".hlod";
constexpr std::string_view kLinkSuffix = ".link";
constexpr size_t kKeyDigits = 64;

// A writer that takes longer than this is taken to have died.
constexpr absl::Duration kMaxWriteTime = absl::Minutes(10);

int64_t InBlocks(int64_t bytes) { return std::max<int64_t>((bytes + 4095) / 4096, 1) * 4096; }

// Reading a pipe would never end, and no file of ours is over protobuf's limit.
absl::StatusOr<std::string> ReadPlainFile(const fs::path& path) {
  struct stat status;
  if (stat(path.c_str(), &status) == 0 &&
      (!S_ISREG(status.st_mode) || status.st_size > INT32_MAX)) {
    return absl::DataLossError("not a file of the cache");
  }
  return ReadFile(path);
}

std::string LinkContents(std::string_view name, std::string_view key) {
  return absl::StrCat(key, " ", absl::BytesToHexString(Sha256(absl::StrCat(name, key))), "\n");
}

std::optional<DiskCache::File> Describe(const fs::path& path) {
  const std::string name = path.filename();
  DiskCache::File file{.path = path, .key = name.substr(0, kKeyDigits)};
  struct stat status;
  if (!IsCacheKey(file.key) || lstat(path.c_str(), &status) != 0) return std::nullopt;
  const std::string_view suffix = std::string_view(name).substr(kKeyDigits);
  if (suffix == kLinkSuffix) {
    file.kind = DiskCache::File::Kind::kLink;
  } else if (suffix.ends_with(".part")) {
    file.kind = DiskCache::File::Kind::kUnfinished;
  } else if (suffix != kArtifactSuffix) {
    return std::nullopt;
  }
  file.bytes = InBlocks(status.st_size);
  file.last_use = absl::TimeFromTimespec(status.st_mtim);
  return file;
}

}  // namespace

absl::StatusOr<v1::Artifact> DiskCache::Read(std::string_view key) const {
  HLOD_ASSIGN_OR_RETURN(const std::string sealed, ReadPlainFile(PathOf(key, kArtifactSuffix)));
  HLOD_ASSIGN_OR_RETURN(v1::Artifact artifact, OpenArtifact(sealed));
  if (artifact.key() != key) return absl::DataLossError("the file holds another key's artifact");
  return artifact;
}

absl::StatusOr<std::string> DiskCache::ReadLink(std::string_view name) const {
  HLOD_ASSIGN_OR_RETURN(const std::string contents, ReadPlainFile(PathOf(name, kLinkSuffix)));
  std::string key = contents.substr(0, kKeyDigits);
  if (IsCacheKey(key) && contents == LinkContents(name, key)) return key;
  return absl::DataLossError("the link does not match its checksum");
}

absl::Status DiskCache::Write(const v1::Artifact& artifact) {
  HLOD_ASSIGN_OR_RETURN(const std::string sealed, SealArtifact(artifact));
  return Store(PathOf(artifact.key(), kArtifactSuffix), sealed);
}

absl::Status DiskCache::WriteLink(std::string_view name, std::string_view key) {
  return Store(PathOf(name, kLinkSuffix), LinkContents(name, key));
}

void DiskCache::MarkUsed(std::string_view key) const {
  utimensat(AT_FDCWD, PathOf(key, kArtifactSuffix).c_str(), nullptr, 0);
}

void DiskCache::MarkLinkUsed(std::string_view name) const {
  utimensat(AT_FDCWD, PathOf(name, kLinkSuffix).c_str(), nullptr, 0);
}

std::vector<DiskCache::File> DiskCache::List() const {
  std::vector<File> files;
  std::error_code error;
  for (fs::directory_iterator each(folder_, error), end; each != end; each.increment(error)) {
    if (std::optional<File> file = Describe(each->path())) files.push_back(*std::move(file));
  }
  std::ranges::sort(files, std::greater(), &File::last_use);
  return files;
}

int64_t DiskCache::Prune(int64_t max_bytes) {
  written_bytes_ = 0;
  const absl::Time abandoned = absl::Now() - kMaxWriteTime;
  int64_t seen = 0, kept = 0, removed = 0;
  for (const File& file : List()) {
    const bool is_abandoned = file.kind == File::Kind::kUnfinished && file.last_use < abandoned;
    if (!is_abandoned) seen += file.bytes;
    std::error_code error;
    if ((is_abandoned || seen > max_bytes) && fs::remove(file.path, error)) {
      ++removed;
    } else {
      kept += file.bytes;
    }
  }
  pruned_bytes_ = kept;
  return removed;
}

fs::path DiskCache::PathOf(std::string_view key, std::string_view suffix) const {
  return folder_ / absl::StrCat(key, suffix);
}

absl::Status DiskCache::Store(const fs::path& path, std::string_view contents) {
  const int64_t size = InBlocks(std::ssize(contents));
  // Pruning leaves this much room, and looks again when it is used. Each daemon that shares the
  // folder can therefore overshoot by this much, but a single one never does.
  const int64_t slack = limit_bytes_ / 16;
  if (size > limit_bytes_ - slack) {
    return absl::ResourceExhaustedError("the file is too large for the cache's size limit");
  }
  HLOD_RETURN_IF_ERROR(MakePrivateFolder(folder_));  // The daemon runs the code that it finds here.
  if (std::error_code error; fs::is_directory(fs::symlink_status(path, error))) {
    fs::remove_all(path, error);
  }
  HLOD_RETURN_IF_ERROR(ReplaceFile(path, contents));
  if ((written_bytes_ += size) > slack || bytes() > limit_bytes_) Prune(limit_bytes_ - slack);
  return absl::OkStatus();
}

}  // namespace hlod
