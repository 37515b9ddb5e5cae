#include "backends/cuda/runtime/cuda_executable.h"

#include <algorithm>
#include <deque>
#include <list>
#include <utility>

#include "absl/container/fixed_array.h"
#include "absl/strings/str_cat.h"
#include "backends/artifact/array_shape.h"
#include "backends/cores.h"
#include "backends/cuda/runtime/library_steps.h"
#include "backends/cuda/runtime/sequence.h"
#include "compiler/base/status_macros.h"

namespace hlod::cuda {
namespace {

// A frame's bases are these, then the arguments, then the results.
enum Base : int32_t { kScratch, kConstants, kCancelFlag, kDraws, kFirstArgument };

constexpr int64_t kLibraryAlignment = 256;
constexpr size_t kMaxGraphSets = 16;

int64_t AlignUp(int64_t bytes, int64_t alignment) {
  return (bytes + alignment - 1) / alignment * alignment;
}

class CudaExecutable final : public Executable {
 public:
  explicit CudaExecutable(Gpu& gpu) : gpu_(gpu) {}
  ~CudaExecutable() override { gpu_.Enter().IgnoreError(); }

  absl::Status Load(const wire::Program& program, bool use_cache);

  absl::Status Run(absl::Span<const void* const> arguments, absl::Span<void* const> results,
                   const RunOptions& options) const override;

  int64_t temp_bytes() const override { return scratch_bytes_ + library_workspace_bytes_; }

 private:
  // The bases tell the stream too, by its cancel flag.
  struct GraphSet {
    std::vector<char*> bases;
    Graphs graphs;
  };

  absl::Status LoadKernels(const wire::Program& program, bool use_cache);
  absl::Status LoadConstants(const wire::Program& program);
  Pointer PointerFor(const wire::Address& address);
  absl::StatusOr<Step> LoadStep(const wire::Program& program, const wire::Step& step);
  Step LaunchStep(const wire::Program& program, const wire::Launch& launch,
                  std::vector<Pointer> pointers) const;
  absl::StatusOr<Step> WithWorkspace(absl::StatusOr<LibraryStep> loaded);

  GraphSet TakeGraphs(std::vector<char*> bases) const;
  void KeepGraphs(GraphSet set) const;
  absl::Status Enqueue(Frame& frame) const;

  Gpu& gpu_;
  std::vector<std::shared_ptr<const Gpu::Kernel>> kernels_;
  std::unique_ptr<Gpu::Memory> constants_;
  std::vector<int64_t> constant_offsets_;
  int64_t argument_count_ = 0;
  int64_t result_count_ = 0;
  int64_t scratch_bytes_ = 0;
  int64_t library_workspace_bytes_ = 0;
  bool counts_draws_ = false;
  std::vector<wire::Alias> aliases_;
  std::deque<Sequence> sequences_;
  std::vector<StepProfile> empty_profile_;

  mutable absl::Mutex mutex_;
  mutable std::list<GraphSet> graph_sets_ ABSL_GUARDED_BY(mutex_);  // The latest first.
};

// The driver compiles each kernel, which takes most of a load.
absl::Status CudaExecutable::LoadKernels(const wire::Program& program, bool use_cache) {
  kernels_.resize(program.kernels_size());
  return RunOnAllCores(program.kernels_size(), [&](int64_t i) -> absl::Status {
    HLOD_ASSIGN_OR_RETURN(kernels_[i],
                          gpu_.LoadKernel(program.kernels(static_cast<int>(i)).ptx(), use_cache));
    return absl::OkStatus();
  });
}

absl::Status CudaExecutable::LoadConstants(const wire::Program& program) {
  std::string all;
  for (const std::string& constant : program.constants()) {
    all.resize(AlignUp(std::ssize(all), kBufferAlignment));
    constant_offsets_.push_back(std::ssize(all));
    all += constant;
  }
  HLOD_ASSIGN_OR_RETURN(constants_, gpu_.Allocate(std::ssize(all)));
  HLOD_ASSIGN_OR_RETURN(const std::shared_ptr<Stream> stream, gpu_.BorrowStream());
  return stream->Upload(constants_->address(), all);
}

Pointer CudaExecutable::PointerFor(const wire::Address& address) {
  switch (address.space()) {
    case wire::Address::ARGUMENT:
      return {kFirstArgument + address.index(), address.offset()};
    case wire::Address::RESULT:
      return {static_cast<int32_t>(kFirstArgument + argument_count_ + address.index()),
              address.offset()};
    case wire::Address::CONSTANT:
      return {kConstants, constant_offsets_[address.index()] + address.offset()};
    case wire::Address::CANCEL_FLAG:
      return {kCancelFlag};
    case wire::Address::DRAWS:
      counts_draws_ = true;
      return {kDraws};
    default:
      return {kScratch, address.offset()};
  }
}

Step CudaExecutable::LaunchStep(const wire::Program& program, const wire::Launch& launch,
                                std::vector<Pointer> pointers) const {
  const wire::Kernel& kernel = program.kernels(launch.kernel());
  return [function = kernels_[launch.kernel()]->function, blocks = kernel.blocks(),
          threads = kernel.threads(), begin = launch.begin(), end = launch.end(),
          pointers = std::move(pointers)](Frame& frame) {
    absl::FixedArray<int64_t, 32> values(pointers.size() + 2);
    absl::FixedArray<void*, 32> parameters(values.size());
    for (size_t i = 0; i < pointers.size(); ++i)
      values[i] = reinterpret_cast<int64_t>(frame.Resolve(pointers[i]));
    values[pointers.size()] = begin;
    values[pointers.size() + 1] = end;
    for (size_t i = 0; i < values.size(); ++i) parameters[i] = &values[i];
    return HLOD_DRIVER_CALL(frame.driver, cuLaunchKernel, function, blocks, 1, 1, threads, 1, 1, 0,
                            frame.stream.handle(), parameters.data(), nullptr);
  };
}

absl::StatusOr<Step> CudaExecutable::WithWorkspace(absl::StatusOr<LibraryStep> loaded) {
  HLOD_RETURN_IF_ERROR(loaded.status());
  library_workspace_bytes_ =
      std::max({library_workspace_bytes_, loaded->workspace_bytes, kLibraryAlignment});
  return std::move(loaded->step);
}

absl::StatusOr<Step> CudaExecutable::LoadStep(const wire::Program& program,
                                              const wire::Step& step) {
  std::vector<Pointer> at;
  for (const wire::Address& address : step.addresses()) at.push_back(PointerFor(address));
  switch (step.kind_case()) {
    case wire::Step::kKernel:
      return LaunchStep(program, step.kernel(), std::move(at));
    case wire::Step::kCopy:
      return [from = at[0], to = at[1], bytes = step.copy().bytes()](Frame& frame) {
        return HLOD_DRIVER_CALL(frame.driver, cuMemcpyDtoDAsync_v2, frame.Resolve(to),
                                frame.Resolve(from), bytes, frame.stream.handle());
      };
    case wire::Step::kMatrixProduct:
      return WithWorkspace(LoadMatrixProduct(step.matrix_product(), std::move(at), gpu_));
    case wire::Step::kConvolution:
      return WithWorkspace(LoadConvolution(step.convolution(), std::move(at), gpu_));
    case wire::Step::kFft:
      return WithWorkspace(LoadFft(step.fft(), std::move(at), gpu_));
    case wire::Step::kLoop: {
      const Sequence& body = sequences_[step.loop().body()];
      if (!step.loop().has_trips())
        return LoopStep(sequences_[step.loop().condition()], at[0], body);
      return [&body, trips = step.loop().trips()](Frame& frame) { return body.Run(frame, trips); };
    }
    case wire::Step::kBranch: {
      std::vector<const Sequence*> branches;
      for (int32_t branch : step.branch().branches()) branches.push_back(&sequences_[branch]);
      return BranchStep(at[0], step.branch().on_pred(), std::move(branches));
    }
    case wire::Step::kInfeed:
    case wire::Step::kOutfeed: {
      HLOD_ASSIGN_OR_RETURN(
          std::vector<Shape> shapes,
          ImportArrayShapes((step.has_infeed() ? step.infeed() : step.outfeed()).arrays()));
      return FeedStep(std::move(shapes), std::move(at), step.has_infeed());
    }
    case wire::Step::KIND_NOT_SET:
      break;
  }
  return absl::FailedPreconditionError("the program has a step that only a newer runtime knows");
}

absl::Status CudaExecutable::Load(const wire::Program& program, bool use_cache) {
  argument_count_ = program.argument_count();
  result_count_ = program.result_count();
  scratch_bytes_ = program.scratch_bytes();
  aliases_.assign(program.aliases().begin(), program.aliases().end());
  HLOD_RETURN_IF_ERROR(LoadKernels(program, use_cache));
  HLOD_RETURN_IF_ERROR(LoadConstants(program));

  for (const wire::Sequence& steps : program.sequences()) {
    Sequence sequence;
    for (const wire::Step& step : steps.steps()) {
      HLOD_ASSIGN_OR_RETURN(Step loaded, LoadStep(program, step));
      if (step.has_loop() || step.has_branch() || step.has_infeed() || step.has_outfeed()) {
        sequence.AddControl(std::move(loaded));
        continue;
      }
      sequence.AddStraight(std::move(loaded), empty_profile_.size());
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a descriptor's names end in 0.
      const char* kind =
          wire::Step::descriptor()->FindFieldByNumber(step.kind_case())->name().data();
      empty_profile_.push_back({kind, {step.origins().begin(), step.origins().end()}});
    }
    sequences_.push_back(std::move(sequence));
  }
  return absl::OkStatus();
}

CudaExecutable::GraphSet CudaExecutable::TakeGraphs(std::vector<char*> bases) const {
  const absl::MutexLock lock(mutex_);
  const auto found = std::ranges::find(graph_sets_, bases, &GraphSet::bases);
  if (found == graph_sets_.end()) return {std::move(bases)};
  GraphSet set = std::move(*found);
  graph_sets_.erase(found);
  return set;
}

void CudaExecutable::KeepGraphs(GraphSet set) const {
  const absl::MutexLock lock(mutex_);
  graph_sets_.push_front(std::move(set));
  if (graph_sets_.size() > kMaxGraphSets) graph_sets_.pop_back();
}

absl::Status CudaExecutable::Enqueue(Frame& frame) const {
  for (const wire::Alias& alias : aliases_) {
    char* argument = frame.bases[kFirstArgument + alias.argument()];
    char* result = frame.bases[kFirstArgument + argument_count_ + alias.result()];
    if (result == argument || alias.bytes() == 0) continue;
    HLOD_RETURN_IF_ERROR(HLOD_DRIVER_CALL(frame.driver, cuMemcpyDtoDAsync_v2, result, argument,
                                          alias.bytes(), frame.stream.handle()));
  }
  if (counts_draws_) {
    HLOD_RETURN_IF_ERROR(HLOD_DRIVER_CALL(frame.driver, cuMemsetD8Async, frame.bases[kDraws], 0,
                                          sizeof(uint64_t), frame.stream.handle()));
  }
  return sequences_.back().Run(frame);
}

absl::Status CudaExecutable::Run(absl::Span<const void* const> arguments,
                                 absl::Span<void* const> results, const RunOptions& options) const {
  if (std::ssize(arguments) != argument_count_ || std::ssize(results) != result_count_) {
    return absl::InvalidArgumentError(absl::StrCat("the program takes ", argument_count_,
                                                   " arguments and ", result_count_, " results"));
  }
  const int64_t own_bytes = AlignUp(std::min(scratch_bytes_, INT64_MAX / 2), kLibraryAlignment);
  HLOD_ASSIGN_OR_RETURN(const std::shared_ptr<Stream> stream, gpu_.BorrowStream());
  HLOD_ASSIGN_OR_RETURN(const std::unique_ptr<Gpu::Memory> scratch,
                        gpu_.Allocate(own_bytes + library_workspace_bytes_));

  std::vector<char*> bases = {scratch->address(), constants_->address(), stream->cancel_flag(),
                              stream->counter()};
  for (const void* argument : arguments)
    bases.push_back(static_cast<char*>(const_cast<void*>(argument)));
  for (void* result : results) bases.push_back(static_cast<char*>(result));
  GraphSet set = TakeGraphs(std::move(bases));

  if (options.profile != nullptr) *options.profile = empty_profile_;
  Frame frame = {gpu_.driver(), *stream, options, set.bases, scratch->address() + own_bytes,
                 set.graphs};
  absl::Status status = Enqueue(frame);
  status.Update(stream->Wait(options.cancel));  // Even after an error, as the buffers go back.
  if (status.ok()) KeepGraphs(std::move(set));
  return status;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Executable>> Load(std::string_view program, Gpu& gpu,
                                                 bool use_cache) {
  wire::Program message;
  if (!message.ParseFromString(program) || message.sequences().empty()) {
    return absl::InvalidArgumentError("the artifact holds no CUDA program");
  }
  const Gpu::Description& device = gpu.description();
  if (message.capability() > device.capability) {
    return absl::FailedPreconditionError(absl::StrCat("code for sm_", message.capability(),
                                                      " cannot run on ", device.name,
                                                      ", which is sm_", device.capability));
  }
  auto executable = std::make_unique<CudaExecutable>(gpu);
  HLOD_RETURN_IF_ERROR(executable->Load(message, use_cache));
  return executable;
}

}  // namespace hlod::cuda
