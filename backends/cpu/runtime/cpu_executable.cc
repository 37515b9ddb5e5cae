#include "backends/cpu/runtime/cpu_executable.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <utility>
#include <vector>

#include "absl/container/fixed_array.h"
#include "absl/strings/str_cat.h"
#include "backends/cpu/runtime/basic_steps.h"
#include "backends/cpu/runtime/fft.h"
#include "backends/cpu/runtime/float_mode.h"
#include "backends/cpu/runtime/matrix_product.h"
#include "backends/cpu/runtime/pages.h"
#include "backends/cpu/runtime/sort.h"
#include "compiler/base/status_macros.h"
#include "protos/cpu_program.pb.h"

namespace hlod::cpu {
namespace {

// A frame's bases are these three, then the arguments, then the results.
enum Base : int32_t { kScratch, kConstants, kCancelFlag, kFirstArgument };

class CpuExecutable final : public Executable {
 public:
  absl::Status Load(const wire::Program& program, bool use_cache);

  absl::Status Run(absl::Span<const void* const> arguments, absl::Span<void* const> results,
                   const RunOptions& options) const override;

  int64_t temp_bytes() const override { return PlannedBytes() + work_bytes_; }

 private:
  int64_t PlannedBytes() const {
    return scratch_bytes_ + (tile_bytes_ + kept_bytes_) * ThreadPool::Shared().threads();
  }

  absl::Status LoadConstants(const wire::Program& program);
  Pointer PointerFor(const wire::Address& address) const;
  LoadedStep LoadStep(const wire::Step& step, StepContext context) const;

  Pages code_;
  Pages constants_;
  std::vector<int64_t> constant_offsets_;
  int64_t argument_count_ = 0;
  int64_t result_count_ = 0;
  int64_t scratch_bytes_ = 0;
  int64_t tile_bytes_ = 0;
  int64_t kept_bytes_ = 0;
  int64_t kept_slot_count_ = 0;
  int64_t work_bytes_ = 0;  // Of the step that takes the most.
  std::vector<wire::Alias> aliases_;
  std::deque<Sequence> sequences_;
  std::vector<StepProfile> empty_profile_;
};

absl::Status CpuExecutable::LoadConstants(const wire::Program& program) {
  int64_t bytes = 0;
  for (const std::string& constant : program.constants()) {
    constant_offsets_.push_back(bytes);
    bytes += (std::ssize(constant) + kBufferAlignment - 1) / kBufferAlignment * kBufferAlignment;
  }
  HLOD_ASSIGN_OR_RETURN(constants_, Pages::Allocate(bytes));
  for (int i = 0; i < program.constants_size(); ++i) {
    std::ranges::copy(program.constants(i), constants_.data() + constant_offsets_[i]);
  }
  return absl::OkStatus();
}

Pointer CpuExecutable::PointerFor(const wire::Address& address) const {
  switch (address.space()) {
    case wire::Address::ARGUMENT:
      return {kFirstArgument + address.index(), address.offset()};
    case wire::Address::RESULT:
      return {static_cast<int32_t>(kFirstArgument + argument_count_ + address.index()),
              address.offset()};
    case wire::Address::CONSTANT:
      return {kConstants, constant_offsets_[address.index()] + address.offset()};
    case wire::Address::TILE:
      return {Pointer::kInTile, address.offset(), address.tile_bias()};
    case wire::Address::CANCEL_FLAG:
      return {kCancelFlag};
    default:
      return {kScratch, address.offset()};
  }
}

LoadedStep CpuExecutable::LoadStep(const wire::Step& step, StepContext context) const {
  for (const wire::Address& address : step.addresses())
    context.pointers.push_back(PointerFor(address));
  switch (step.kind_case()) {
    case wire::Step::kKernel:
      return LoadKernelCall(step.kernel(), std::move(context));
    case wire::Step::kCopy:
      return LoadCopy(step.copy(), context);
    case wire::Step::kMatrixProduct:
      return LoadMatrixProduct(step, context);
    case wire::Step::kSort:
      return LoadSort(step.sort(), context);
    case wire::Step::kTopK:
      return LoadTopK(step.top_k(), context);
    case wire::Step::kFft:
      return LoadFft(step.fft(), context);
    case wire::Step::kInfeed:
      return LoadFeed(step.infeed(), true, context);
    case wire::Step::kOutfeed:
      return LoadFeed(step.outfeed(), false, context);
    case wire::Step::kCountDraws:
      return LoadCountDraws(context);
    case wire::Step::kLoop:
      return LoadLoop(sequences_[step.loop().condition()], sequences_[step.loop().body()], context);
    case wire::Step::kBranch: {
      std::vector<const Sequence*> branches;
      for (int32_t branch : step.branch().branches()) branches.push_back(&sequences_[branch]);
      return LoadBranch(step.branch().on_pred(), std::move(branches), context);
    }
    case wire::Step::kTiles:
      return LoadTiles(step.tiles(), sequences_[step.tiles().body()], tile_bytes_);
    case wire::Step::kUnevenTiles:
      return LoadTiles(step.uneven_tiles(), sequences_[step.uneven_tiles().body()], tile_bytes_);
    case wire::Step::KIND_NOT_SET:
      break;
  }
  return absl::FailedPreconditionError("the program has a step that only a newer runtime knows");
}

absl::Status CpuExecutable::Load(const wire::Program& program, bool use_cache) {
  HLOD_ASSIGN_OR_RETURN(code_, Pages::ForCode(program.code()));
  HLOD_RETURN_IF_ERROR(LoadConstants(program));
  argument_count_ = program.argument_count();
  result_count_ = program.result_count();
  scratch_bytes_ = program.scratch_bytes();
  tile_bytes_ = program.tile_bytes();
  aliases_.assign(program.aliases().begin(), program.aliases().end());

  const KeptOperands kept(program, ThreadPool::Shared().threads());
  kept_bytes_ = kept.bytes();
  kept_slot_count_ = kept.slot_count();

  const ScopedFloatMode mode(ScopedFloatMode::kStandard);  // An FFT works out its tables now.
  const StepContext context = {.isa = static_cast<Isa>(program.isa()),
                               .use_cache = use_cache,
                               .code = code_.data(),
                               .kept = &kept};
  for (const wire::Sequence& steps : program.sequences()) {
    Sequence sequence;
    for (const wire::Step& step : steps.steps()) {
      HLOD_ASSIGN_OR_RETURN(std::unique_ptr<Step> loaded, LoadStep(step, context));
      work_bytes_ = std::max(work_bytes_, loaded->work_bytes());
      if (step.has_loop() || step.has_branch() || step.has_tiles() || step.has_uneven_tiles()) {
        sequence.Add(std::move(loaded), -1);
        continue;
      }
      sequence.Add(std::move(loaded), std::ssize(empty_profile_));
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a descriptor's names end in 0.
      const char* kind =
          wire::Step::descriptor()->FindFieldByNumber(step.kind_case())->name().data();
      empty_profile_.push_back({kind, {step.origins().begin(), step.origins().end()}});
    }
    sequences_.push_back(std::move(sequence));
  }
  return absl::OkStatus();
}

absl::Status CpuExecutable::Run(absl::Span<const void* const> arguments,
                                absl::Span<void* const> results, const RunOptions& options) const {
  if (std::ssize(arguments) != argument_count_ || std::ssize(results) != result_count_) {
    return absl::InvalidArgumentError(absl::StrCat("the program takes ", argument_count_,
                                                   " arguments and ", result_count_, " results"));
  }
  HLOD_ASSIGN_OR_RETURN(Pages scratch, BorrowScratch(PlannedBytes()));
  for (const wire::Alias& alias : aliases_) {
    if (results[alias.result()] == arguments[alias.argument()]) continue;
    std::memcpy(results[alias.result()], arguments[alias.argument()], alias.bytes());
  }

  static constexpr CancelFlag kNeverCancelled = false;
  const CancelFlag* cancel = options.cancel != nullptr ? options.cancel : &kNeverCancelled;
  auto base = [](const void* pointer) { return static_cast<char*>(const_cast<void*>(pointer)); };
  absl::FixedArray<char*, 64> bases(kFirstArgument + arguments.size() + results.size());
  bases[kScratch] = scratch.data();
  bases[kConstants] = constants_.data();
  bases[kCancelFlag] = base(cancel);
  std::ranges::transform(
      results, std::ranges::transform(arguments, bases.begin() + kFirstArgument, base).out, base);
  if (options.profile != nullptr) *options.profile = empty_profile_;

  uint64_t draws = 0;
  const int threads = ThreadPool::Shared().threads();
  std::vector<KeptLabel> kept_labels(kept_slot_count_ * threads);
  const ScopedFloatMode mode(ScopedFloatMode::kStandard);
  const ThreadPool::Lease lease(ThreadPool::Shared());
  absl::Status status = sequences_.back().Run({
      .bases = bases.data(),
      .cancel = cancel,
      .profile = options.profile != nullptr ? options.profile->data() : nullptr,
      .feeds = options.feeds,
      .draws = &draws,
      .pool = &ThreadPool::Shared(),
      .kept_memory = scratch.data() + scratch_bytes_ + tile_bytes_ * threads,
      .kept_labels = kept_labels.data(),
      .tile_memory = scratch.data() + scratch_bytes_,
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
  if (message.isa() > static_cast<uint32_t>(HostIsa())) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the program needs instructions beyond this machine's, which are ", NameOf(HostIsa())));
  }
  auto executable = std::make_unique<CpuExecutable>();
  HLOD_RETURN_IF_ERROR(executable->Load(message, use_cache));
  return executable;
}

}  // namespace hlod::cpu
