#include "backends/cpu/runtime/cpu_executable.h"

#include <cstring>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backends/cpu/runtime/float_mode.h"
#include "backends/cpu/runtime/pages.h"
#include "backends/cpu/runtime/step_loader.h"
#include "compiler/base/status_macros.h"

namespace hlod::cpu {
namespace {

absl::Status CopyOnHost(void* to, const void* from, int64_t bytes) {
  std::memcpy(to, from, bytes);
  return absl::OkStatus();
}

class CpuExecutable final : public Executable {
 public:
  explicit CpuExecutable(const wire::Program& program)
      : memory_(program), tile_bytes_(program.tile_bytes()) {}

  absl::Status Load(const wire::Program& program, Isa isa, bool use_cache);

  absl::Status Run(absl::Span<const void* const> arguments, absl::Span<void* const> results,
                   const RunOptions& options) const override;

  int64_t temp_bytes() const override { return PlannedBytes() + steps_.workspace_bytes(); }

 private:
  // The scratch buffers, then each thread's tile, then each thread's kept operands.
  int64_t PlannedBytes() const {
    return memory_.scratch_bytes() + (tile_bytes_ + kept_bytes_) * ThreadPool::Shared().threads();
  }

  MemoryPlan memory_;
  int64_t tile_bytes_;
  int64_t kept_bytes_ = 0;
  int64_t kept_slot_count_ = 0;
  Pages code_;
  Pages constants_;
  LoadedProgram<const Frame> steps_;
};

absl::Status CpuExecutable::Load(const wire::Program& program, Isa isa, bool use_cache) {
  HLOD_ASSIGN_OR_RETURN(code_, Pages::ForCode(program.code()));
  HLOD_ASSIGN_OR_RETURN(constants_, Pages::Allocate(memory_.constant_bytes()));
  memory_.WriteConstants(program, constants_.data());

  const KeptOperands kept(program, isa, ThreadPool::Shared().threads());
  kept_bytes_ = kept.bytes();
  kept_slot_count_ = kept.slot_count();

  const ScopedFloatMode mode(ScopedFloatMode::kStandard);  // An FFT works out its tables now.
  CpuStepLoader loader(program, code_.data(), {.isa = isa, .use_cache = use_cache, .kept = &kept});
  return steps_.Load(program, memory_, loader);
}

absl::Status CpuExecutable::Run(absl::Span<const void* const> arguments,
                                absl::Span<void* const> results, const RunOptions& options) const {
  HLOD_RETURN_IF_ERROR(memory_.CheckCounts(arguments.size(), results.size()));
  HLOD_ASSIGN_OR_RETURN(Pages scratch, BorrowScratch(PlannedBytes()));
  HLOD_RETURN_IF_ERROR(memory_.FillAliasedResults(arguments, results, CopyOnHost));

  const CancelFlag* cancel = OrNever(options.cancel);
  uint64_t draws = 0;
  const Bases bases =
      MemoryPlan::BasesFor({scratch.data(), constants_.data(), cancel, &draws}, arguments, results);

  const int threads = ThreadPool::Shared().threads();
  char* const tile_memory = scratch.data() + memory_.scratch_bytes();
  std::vector<KeptLabel> kept_labels(kept_slot_count_ * threads);
  const ScopedFloatMode mode(ScopedFloatMode::kStandard);
  const ThreadPool::Lease lease(ThreadPool::Shared());
  absl::Status status = steps_.Run({
      .bases = bases.data(),
      .cancel = cancel,
      .profile = steps_.StartProfile(options),
      .feeds = options.feeds,
      .draws = &draws,
      .pool = &ThreadPool::Shared(),
      .kept_memory = tile_memory + tile_bytes_ * threads,
      .kept_labels = kept_labels.data(),
      .tile_memory = tile_memory,
  });
  ReturnScratch(std::move(scratch));
  return status;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Executable>> Load(std::string_view program, bool use_cache) {
  google::protobuf::Arena arena;
  wire::Program& message = *google::protobuf::Arena::Create<wire::Program>(&arena);
  if (!message.ParseFromString(program) || message.sequences().empty()) {
    return absl::InvalidArgumentError("the artifact holds no CPU program");
  }
  const absl::StatusOr<Isa> isa = IsaNamed(message.architecture());
  if (!isa.ok() || !HostIsa().Includes(*isa)) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the program needs instructions beyond this machine's, which are ", NameOf(HostIsa())));
  }
  auto executable = std::make_unique<CpuExecutable>(message);
  HLOD_RETURN_IF_ERROR(executable->Load(message, *isa, use_cache));
  return executable;
}

}  // namespace hlod::cpu
