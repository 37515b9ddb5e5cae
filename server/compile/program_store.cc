#include "server/compile/program_store.h"

#include <utility>

#include "compiler/base/status_macros.h"
#include "server/cache/cache_key.h"
#include "server/monitoring/log.h"

namespace hlod {
namespace {

constexpr int64_t kMaxLinksInMemory = 16384;

std::shared_ptr<const v1::Artifact> ArtifactOf(const std::shared_ptr<Program>& program) {
  return {program, &program->artifact()};
}

}  // namespace

ProgramStore::ProgramStore(const Options& options, const Targets& targets, Metrics& metrics)
    : targets_(targets),
      metrics_(metrics),
      memory_(options.memory_bytes),
      links_(kMaxLinksInMemory),
      shared_(options.shared) {
  if (options.folder.empty()) return;
  disk_.emplace(options.folder, options.disk_bytes);
  disk_->Prune(options.disk_bytes);
  if (options.writes_behind) writer_.emplace();
}

std::shared_ptr<Program> ProgramStore::Find(const std::string& key, const CancelFlag* cancel) {
  std::shared_ptr<Program> program = memory_.Find(key);
  metrics_.CountCacheLookup("memory", program ? "hit" : "miss");
  if (program == nullptr && disk_) program = FindOnDisk(key);
  if (program == nullptr) return shared_ ? FindInShared(key, cancel) : nullptr;
  if (disk_) disk_->MarkUsed(key);
  return program;
}

std::shared_ptr<Program> ProgramStore::FindByLink(const std::string& name,
                                                  const CancelFlag* cancel) {
  std::string key;
  if (const std::shared_ptr<std::string> known = links_.Find(name)) {
    key = *known;
  } else if (disk_) {
    key = disk_->ReadLink(name).value_or("");
  }
  metrics_.CountCacheLookup("digest", key.empty() ? "miss" : "hit");
  if (key.empty()) return nullptr;
  if (disk_) disk_->MarkLinkUsed(name);
  return Find(key, cancel);
}

void ProgramStore::Insert(const std::shared_ptr<Program>& program) {
  if (shared_) shared_->Offer(ArtifactOf(program));
  KeepLocally(program);
}

void ProgramStore::Link(const std::string& name, const std::string& key) {
  links_.Insert(name, std::make_shared<std::string>(key), 1);
  if (disk_)
    Write([=, this] {
      return disk_->ReadLink(name).ok() ? absl::OkStatus() : disk_->WriteLink(name, key);
    });
}

// The program may have come from the disk, or its upload may have failed, so it is offered again.
void ProgramStore::Share(const std::shared_ptr<Program>& program, const CancelFlag* cancel) {
  shared_->Offer(ArtifactOf(program));
  shared_->AwaitUpload(program->artifact(), cancel);
}

void ProgramStore::AddStatus(v1::StatusResponse& status) const {
  if (shared_) shared_->AddStatus(status);
  const auto usage = memory_.usage();
  status.set_cached_programs(usage.entries);
  status.set_cached_bytes(usage.bytes);
  if (!disk_) return;
  status.set_disk_cache_bytes(disk_->bytes());
  status.set_disk_cache_limit_bytes(disk_->limit_bytes());
}

std::shared_ptr<Program> ProgramStore::FindOnDisk(const std::string& key) {
  absl::StatusOr<std::shared_ptr<Program>> read = ProgramOf(disk_->Read(key));
  const bool is_damaged = !read.ok() && !absl::IsNotFound(read.status());
  metrics_.CountCacheLookup("disk", read.ok() ? "hit" : is_damaged ? "damaged" : "miss");
  if (is_damaged) {
    Log(LogLevel::kWarning, "cache_file_ignored",
        {{"key", key}, {"message", read.status().message()}});
  }
  if (!read.ok()) return nullptr;
  KeepInMemory(*read);
  return *std::move(read);
}

std::shared_ptr<Program> ProgramStore::FindInShared(const std::string& key,
                                                    const CancelFlag* cancel) {
  std::optional<v1::Artifact> artifact = shared_->Find(key, cancel);
  if (!artifact) return nullptr;
  std::shared_ptr<Program> program = ProgramOf(*std::move(artifact)).value_or(nullptr);
  if (program != nullptr) KeepLocally(program);
  return program;
}

absl::StatusOr<std::shared_ptr<Program>> ProgramStore::ProgramOf(
    absl::StatusOr<v1::Artifact> artifact) const {
  HLOD_RETURN_IF_ERROR(artifact.status());
  // A request by key could otherwise reach code that another build wrote for another runtime.
  if (artifact->build_id() != BuildId()) return absl::NotFoundError("another build's artifact");
  HLOD_RETURN_IF_ERROR(targets_.Named(artifact->target()).status());
  return Program::Create(*std::move(artifact), /*use_cache=*/true);
}

void ProgramStore::KeepLocally(const std::shared_ptr<Program>& program) {
  KeepInMemory(program);
  if (disk_) Write([=, this] { return disk_->Write(program->artifact()); });
}

void ProgramStore::KeepInMemory(const std::shared_ptr<Program>& program) {
  // Loading makes a second copy of the code and constants, in whole pages.
  constexpr int64_t kOverheadBytes = 8 << 10;
  const auto bytes = static_cast<int64_t>(program->artifact().ByteSizeLong());
  memory_.Insert(program->artifact().key(), program, 2 * bytes + kOverheadBytes);
}

void ProgramStore::Write(absl::AnyInvocable<absl::Status() &&> write) {
  auto checked = [this, write = std::move(write)]() mutable {
    absl::Status status = std::move(write)();
    if (status.ok()) return status;
    metrics_.CountCacheWriteFailure();
    Log(LogLevel::kWarning, "cache_write_failed", {{"message", status.message()}});
    return status;
  };
  if (writer_) {
    writer_->Add(std::move(checked));
  } else {
    checked().IgnoreError();
  }
}

}  // namespace hlod
