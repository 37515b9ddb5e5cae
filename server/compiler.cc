#include "server/compiler.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "backends/artifact/envelope.h"
#include "compiler/base/status_macros.h"
#include "server/artifact_builder.h"
#include "server/cache/cache_key.h"
#include "spdlog/spdlog.h"

namespace hlod {
namespace {

constexpr std::string_view kDefaultTarget = "cpu";

// How long a request that waits for another's compile may take to notice its own cancellation.
constexpr absl::Duration kCancelInterval = absl::Milliseconds(20);

}  // namespace

struct Compiler::Job {
  const Call& call;
  const Target& target;
  Module module;
  CompileOptions options;
  std::string key;
  bool was_built = false;
};

Compiler::Compiler(std::vector<Target> targets, const Options& options, Metrics& metrics)
    : targets_(std::move(targets)),
      limits_(options.limits),
      metrics_(metrics),
      memory_(options.memory_cache_bytes) {
  if (!options.cache_folder.empty()) disk_.emplace(options.cache_folder);
}

absl::StatusOr<NamedProgram> Compiler::Compile(const v1::CompileRequest& request, const Call& call,
                                               v1::CompileResponse& response) {
  response.set_from_cache(true);
  HLOD_ASSIGN_OR_RETURN(NamedProgram named, request.has_key()
                                                ? FindByKey(request.key(), call)
                                                : CompileModule(request, call, response));
  const v1::Artifact& artifact = named.program->artifact();
  response.set_key(artifact.key());
  response.set_architecture(artifact.architecture());
  *response.mutable_signature() = artifact.signature();
  *response.mutable_statistics() = artifact.statistics();
  if (request.return_artifact()) {
    HLOD_ASSIGN_OR_RETURN(*response.mutable_artifact(), SealArtifact(artifact));
  }
  return named;
}

absl::StatusOr<const Target*> Compiler::TargetNamed(std::string_view name) const {
  std::vector<std::string_view> names;
  for (const Target& target : targets_) {
    if (target.name == name) return &target;
    names.push_back(target.name);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("unknown target \"", name, "\"; this daemon has ", absl::StrJoin(names, ", ")));
}

absl::StatusOr<NamedProgram> Compiler::FindByKey(const std::string& key, const Call& call) {
  if (!IsCacheKey(key)) return absl::InvalidArgumentError("a key is 64 hexadecimal digits");
  std::shared_ptr<Program> program = Find(key, call);
  if (program == nullptr) {
    return absl::NotFoundError(absl::StrCat("the cache does not hold ", key, "; send the module"));
  }
  return NamedProgram{.program = std::move(program)};
}

absl::StatusOr<NamedProgram> Compiler::CompileModule(const v1::CompileRequest& request,
                                                     const Call& call,
                                                     v1::CompileResponse& response) {
  const absl::Time start = absl::Now();
  HLOD_ASSIGN_OR_RETURN(const Target* target,
                        TargetNamed(request.target().empty() ? kDefaultTarget : request.target()));
  HLOD_ASSIGN_OR_RETURN(Module module, ModuleOfRequest(request, limits_));
  Job job{.call = call, .target = *target, .module = std::move(module)};
  job.options = {
      .architecture =
          request.architecture().empty() ? target->architecture : request.architecture(),
      .use_cache = !request.bypass_cache() && !request.verify_passes() && !request.return_dumps(),
      .verify_passes = request.verify_passes(),
      .cancel = call.cancel};
  job.key = CacheKey(job.module, target->name, job.options.architecture);

  absl::Mutex dumps_mutex;
  if (request.return_dumps()) {
    job.options.dump = [&](std::string_view file_name, std::string_view text) {
      const absl::MutexLock lock(dumps_mutex);
      (*response.mutable_dumps())[file_name] = text;
    };
  }

  const std::string module_name = absl::Utf8SafeCEscape(job.module.name());
  NamedProgram named{.instruction_names = job.module.InstructionNames()};
  HLOD_ASSIGN_OR_RETURN(named.program, job.options.use_cache ? FindOrBuild(job) : Build(job));
  response.set_from_cache(!job.was_built);
  spdlog::info(R"(request={} {} module="{}" target={} instructions={} key={:.12} ms={:.2f})",
               call.id, job.was_built ? "compiled" : "cached", module_name, target->name,
               named.instruction_names.size(), job.key,
               absl::ToDoubleMilliseconds(absl::Now() - start));
  return named;
}

// Of several identical requests one compiles, and the rest then find its result. If it fails or is
// cancelled, the next takes its place.
absl::StatusOr<std::shared_ptr<Program>> Compiler::FindOrBuild(Job& job) {
  HLOD_RETURN_IF_ERROR(Claim(job.key, job.call));
  const absl::Cleanup release = [&] { Release(job.key); };
  if (std::shared_ptr<Program> program = Find(job.key, job.call)) return program;

  HLOD_ASSIGN_OR_RETURN(std::shared_ptr<Program> program, Build(job));
  Remember(program);
  if (const absl::Status status = disk_ ? disk_->Write(program->artifact()) : absl::OkStatus();
      !status.ok()) {
    spdlog::warn("request={} not cached on disk: {}", job.call.id, status.message());
  }
  return program;
}

absl::StatusOr<std::shared_ptr<Program>> Compiler::Build(Job& job) {
  HLOD_ASSIGN_OR_RETURN(v1::Artifact artifact,
                        BuildArtifact(std::move(job.module), job.target, job.options));
  artifact.set_key(job.key);
  artifact.set_build_id(BuildId());
  job.was_built = true;
  metrics_.CountCompile(job.target.name, artifact.statistics());
  return Program::Create(std::move(artifact), job.target, job.options.use_cache);
}

std::shared_ptr<Program> Compiler::Find(const std::string& key, const Call& call) {
  if (std::shared_ptr<Program> program = memory_.Find(key)) {
    metrics_.CountCacheLookup("memory");
    return program;
  }
  const absl::StatusOr<std::shared_ptr<Program>> program = ReadFromDisk(key);
  metrics_.CountCacheLookup(program.ok() ? "disk" : "miss");
  if (program.ok()) {
    Remember(*program);
    return *program;
  }
  if (!absl::IsNotFound(program.status())) {
    spdlog::warn("request={} ignoring the cache file of {}: {}", call.id, key,
                 program.status().message());
  }
  return nullptr;
}

absl::StatusOr<std::shared_ptr<Program>> Compiler::ReadFromDisk(const std::string& key) const {
  if (!disk_) return absl::NotFoundError("no disk cache");
  HLOD_ASSIGN_OR_RETURN(v1::Artifact artifact, disk_->Read(key));
  // A request by key could otherwise reach code that another build wrote for another runtime.
  if (artifact.build_id() != BuildId()) return absl::NotFoundError("another build's artifact");
  HLOD_ASSIGN_OR_RETURN(const Target* target, TargetNamed(artifact.target()));
  return Program::Create(std::move(artifact), *target, /*use_cache=*/true);
}

void Compiler::Remember(const std::shared_ptr<Program>& program) {
  // Loading makes a second copy of the code and constants.
  const auto bytes = 2 * static_cast<int64_t>(program->artifact().ByteSizeLong());
  memory_.Insert(program->artifact().key(), program, bytes);
}

absl::Status Compiler::Claim(const std::string& key, const Call& call) {
  const auto is_free = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return !claimed_keys_.contains(key);
  };
  const absl::MutexLock lock(mutex_);
  while (!mutex_.AwaitWithTimeout(absl::Condition(&is_free), kCancelInterval)) {
    HLOD_RETURN_IF_ERROR(CheckCancelled(call.cancel));
  }
  claimed_keys_.insert(key);
  return absl::OkStatus();
}

void Compiler::Release(const std::string& key) {
  const absl::MutexLock lock(mutex_);
  claimed_keys_.erase(key);
}

}  // namespace hlod
