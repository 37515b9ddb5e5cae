#include "server/program_store.h"

#include <utility>

#include "compiler/base/status_macros.h"
#include "server/cache/cache_key.h"
#include "server/log.h"

namespace hlod {
namespace {

constexpr int64_t kMaxLinksInMemory = 16384;

}  // namespace

ProgramStore::ProgramStore(const Options& options, absl::Span<const Target> targets,
                           Metrics& metrics)
    : targets_(targets),
      metrics_(metrics),
      memory_(options.memory_bytes),
      links_(kMaxLinksInMemory) {
  if (options.folder.empty()) return;
  disk_.emplace(options.folder, options.disk_bytes);
  disk_->Prune(options.disk_bytes);
}

std::shared_ptr<Program> ProgramStore::Find(const std::string& key) {
  std::shared_ptr<Program> program = memory_.Find(key);
  metrics_.CountCacheLookup("memory", program ? "hit" : "miss");
  if (!disk_) return program;
  if (program == nullptr) {
    absl::StatusOr<std::shared_ptr<Program>> read = ReadFromDisk(key);
    const bool is_damaged = !read.ok() && !absl::IsNotFound(read.status());
    metrics_.CountCacheLookup("disk", read.ok() ? "hit" : is_damaged ? "damaged" : "miss");
    if (is_damaged) {
      Log(LogLevel::kWarning, "cache_file_ignored",
          {{"key", key}, {"message", read.status().message()}});
    }
    if (!read.ok()) return nullptr;
    program = *std::move(read);
    KeepInMemory(program);
  }
  disk_->MarkUsed(key);
  return program;
}

std::shared_ptr<Program> ProgramStore::FindByLink(const std::string& name) {
  std::string key;
  if (const std::shared_ptr<std::string> known = links_.Find(name)) {
    key = *known;
  } else if (disk_) {
    key = disk_->ReadLink(name).value_or("");
  }
  metrics_.CountCacheLookup("digest", key.empty() ? "miss" : "hit");
  if (key.empty()) return nullptr;
  if (disk_) disk_->MarkLinkUsed(name);
  return Find(key);
}

void ProgramStore::Insert(const std::shared_ptr<Program>& program) {
  KeepInMemory(program);
  if (disk_) CheckWrite(disk_->Write(program->artifact()));
}

void ProgramStore::Link(const std::string& name, const std::string& key) {
  links_.Insert(name, std::make_shared<std::string>(key), 1);
  if (disk_ && !disk_->ReadLink(name).ok()) CheckWrite(disk_->WriteLink(name, key));
}

void ProgramStore::AddStatus(v1::StatusResponse& status) const {
  const auto usage = memory_.usage();
  status.set_cached_programs(usage.entries);
  status.set_cached_bytes(usage.bytes);
  if (!disk_) return;
  status.set_disk_cache_bytes(disk_->bytes());
  status.set_disk_cache_limit_bytes(disk_->limit_bytes());
}

absl::StatusOr<std::shared_ptr<Program>> ProgramStore::ReadFromDisk(const std::string& key) const {
  HLOD_ASSIGN_OR_RETURN(v1::Artifact artifact, disk_->Read(key));
  // A request by key could otherwise reach code that another build wrote for another runtime.
  if (artifact.build_id() != BuildId()) return absl::NotFoundError("another build's artifact");
  HLOD_ASSIGN_OR_RETURN(const Target* target, TargetNamed(targets_, artifact.target()));
  return Program::Create(std::move(artifact), *target, /*use_cache=*/true);
}

void ProgramStore::KeepInMemory(const std::shared_ptr<Program>& program) {
  // Loading makes a second copy of the code and constants, in whole pages.
  constexpr int64_t kOverheadBytes = 8 << 10;
  const auto bytes = static_cast<int64_t>(program->artifact().ByteSizeLong());
  memory_.Insert(program->artifact().key(), program, 2 * bytes + kOverheadBytes);
}

void ProgramStore::CheckWrite(const absl::Status& status) {
  if (status.ok()) return;
  metrics_.CountCacheWriteFailure();
  Log(LogLevel::kWarning, "cache_write_failed", {{"message", status.message()}});
}

}  // namespace hlod
