#include <algorithm>
#include <filesystem>
#include <iostream>
#include <system_error>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "compiler/base/status_macros.h"
#include "server/base/file.h"
#include "server/base/size_text.h"
#include "server/cache/cache_key.h"
#include "server/cache/disk_cache.h"
#include "server/cli/commands.h"
#include "server/cli/endpoint.h"
#include "server/cli/module_file.h"

namespace hlod::cli {
namespace {

namespace fs = std::filesystem;
using Kind = DiskCache::File::Kind;

absl::Status CheckIsFolder(const std::string& path) {
  if (std::error_code error; fs::is_directory(path, error)) return absl::OkStatus();
  return absl::NotFoundError(absl::StrCat("there is no folder ", path));
}

// Hidden files and folders are left out.
absl::StatusOr<std::vector<fs::path>> FilesUnder(const std::string& folder) {
  HLOD_RETURN_IF_ERROR(CheckIsFolder(folder));
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::recursive_directory_iterator each(folder, error), end; each != end;
       each.increment(error)) {
    if (each->path().filename().native().starts_with('.')) {
      each.disable_recursion_pending();
    } else if (each->is_regular_file(error)) {
      paths.push_back(each->path());
    }
  }
  if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot list ", folder));
  std::ranges::sort(paths);
  return paths;
}

// Returns whether the cache had the module already.
absl::StatusOr<bool> Warm(const fs::path& path, const ModuleFlags& flags, client::Client& client) {
  HLOD_ASSIGN_OR_RETURN(ModuleFile file, ReadModuleFile(path));
  ApplyFlags(flags, file.request);
  client::CompileOptions options = CompileOptionsOf(flags);
  options.ask_first = true;
  const auto response = client.Compile(file.request, options);
  if (!response.ok()) return AboutFile(path, response.status());
  return response->from_cache();
}

}  // namespace

absl::Status ListCache(const CacheFlags& flags) {
  HLOD_RETURN_IF_ERROR(CheckIsFolder(flags.folder));
  const DiskCache cache(flags.folder, INT64_MAX);
  int64_t artifacts = 0, bytes = 0;
  for (const DiskCache::File& file : cache.List()) {
    bytes += file.bytes;
    if (file.kind != Kind::kArtifact) continue;
    ++artifacts;
    const absl::StatusOr<v1::Artifact> artifact = cache.Read(file.key);
    const std::string about =
        !artifact.ok() ? "damaged"
                       : absl::StrCat(artifact->target(), " ", artifact->architecture(),
                                      artifact->build_id() == BuildId() ? "" : " (another build)");
    std::cout << absl::StrFormat(
        "%.12s %10s  %s  %s\n", file.key, DescribeBytes(file.bytes),
        absl::FormatTime("%Y-%m-%d %H:%M", file.last_use, absl::LocalTimeZone()), about);
  }
  std::cout << artifacts << " artifacts, " << DescribeBytes(bytes) << " in all\n";
  return absl::OkStatus();
}

absl::Status VerifyCache(const CacheFlags& flags) {
  HLOD_RETURN_IF_ERROR(CheckIsFolder(flags.folder));
  const DiskCache cache(flags.folder, INT64_MAX);
  int64_t sound = 0, damaged = 0, removed = 0;
  for (const DiskCache::File& file : cache.List()) {
    if (file.kind == Kind::kUnfinished) continue;
    const absl::Status status = file.kind == Kind::kLink ? cache.ReadLink(file.key).status()
                                                         : cache.Read(file.key).status();
    if (absl::IsNotFound(status)) continue;  // A daemon has evicted it meanwhile.
    ++(status.ok() ? sound : damaged);
    if (status.ok()) continue;
    std::cout << AboutFile(file.path, status).message() << "\n";
    if (std::error_code error; flags.remove_damaged && fs::remove(file.path, error)) ++removed;
  }
  std::cout << sound << " sound, " << damaged << " damaged, " << removed << " removed\n";
  if (removed == damaged) return absl::OkStatus();
  return absl::DataLossError("the cache has damaged files; daemons treat them as misses");
}

absl::Status PruneCache(const CacheFlags& flags) {
  HLOD_RETURN_IF_ERROR(CheckIsFolder(flags.folder));
  DiskCache cache(flags.folder, INT64_MAX);
  const int64_t removed = cache.Prune(flags.max_bytes);
  std::cout << removed << " files removed, " << DescribeBytes(cache.bytes()) << " left\n";
  if (cache.bytes() <= flags.max_bytes) return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat("cannot remove files from ", flags.folder));
}

absl::Status WarmCache(const ModuleFlags& flags) {
  HLOD_ASSIGN_OR_RETURN(const std::vector<fs::path> paths, FilesUnder(flags.path));
  if (flags.endpoint.server.empty()) {
    HLOD_RETURN_IF_ERROR(MakePrivateFolder(flags.endpoint.cache_folder));
  }
  HLOD_ASSIGN_OR_RETURN(Endpoint endpoint, Connect(flags.endpoint));
  int64_t compiled = 0, cached = 0, failed = 0;
  for (const fs::path& path : paths) {
    const absl::StatusOr<bool> was_cached = Warm(path, flags, endpoint.client);
    if (!was_cached.ok()) std::cerr << was_cached.status().message() << "\n";
    ++(!was_cached.ok() ? failed : *was_cached ? cached : compiled);
  }
  std::cout << compiled << " compiled, " << cached << " already cached, " << failed << " failed\n";
  return failed == 0 ? absl::OkStatus() : absl::InvalidArgumentError("some files did not compile");
}

}  // namespace hlod::cli
