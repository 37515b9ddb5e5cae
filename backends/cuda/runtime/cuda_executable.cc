#include "backends/cuda/runtime/cuda_executable.h"

#include <algorithm>
#include <list>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/fixed_array.h"
#include "absl/strings/str_cat.h"
#include "backends/cores.h"
#include "backends/cuda/runtime/architecture.h"
#include "backends/cuda/runtime/routines/on_host.h"
#include "backends/cuda/runtime/routines/table.h"
#include "backends/program/runtime/loaded_program.h"
#include "compiler/base/status_macros.h"

namespace hlod::cuda {
namespace {

constexpr int64_t kLibraryAlignment = 256;
constexpr size_t kMaxGraphSets = 16;

using Kernels = std::vector<std::shared_ptr<const Gpu::Kernel>>;

absl::Status EnqueueCopy(Frame& frame, void* to, const void* from, int64_t bytes) {
  return HLOD_DRIVER_CALL(frame.driver, cuMemcpyDtoDAsync_v2, static_cast<char*>(to),
                          static_cast<const char*>(from), bytes, frame.stream.handle());
}

class CudaStepLoader final : public StepLoader<Frame> {
 public:
  CudaStepLoader(const wire::Program& program, const Kernels& kernels, Gpu& gpu)
      : program_(program), kernels_(kernels), gpu_(gpu) {}

  StepFunction LoadLaunch(const wire::Launch& launch, Pointers pointers) override {
    const wire::Kernel& kernel = program_.kernels(launch.kernel());
    return [function = kernels_[launch.kernel()]->function, blocks = kernel.tasks(),
            threads = kernel.threads(), begin = launch.begin(), end = launch.end(),
            pointers = std::move(pointers)](Frame& frame) {
      absl::FixedArray<int64_t, 32> values(pointers.size() + 2);
      absl::FixedArray<void*, 32> parameters(values.size());
      for (size_t i = 0; i < pointers.size(); ++i)
        values[i] = reinterpret_cast<int64_t>(frame.Resolve(pointers[i]));
      values[pointers.size()] = begin;
      values[pointers.size() + 1] = end;
      for (size_t i = 0; i < values.size(); ++i) parameters[i] = &values[i];
      return HLOD_DRIVER_CALL(frame.driver, cuLaunchKernel, function, blocks, 1, 1, threads, 1, 1,
                              0, frame.stream.handle(), parameters.data(), nullptr);
    };
  }

  StepFunction LoadCopy(const wire::Copy& copy, Pointer from, Pointer to) override {
    return [from, to, bytes = copy.row_bytes()](Frame& frame) {
      return EnqueueCopy(frame, frame.Resolve(to), frame.Resolve(from), bytes);
    };
  }

  // A library wants an address for its workspace even if it needs none.
  LoadedStep LoadLibraryCall(const wire::LibraryCall& call, Pointers pointers) override {
    if (!Routines().Has(call.routine())) return LoadOnHost(call, {std::move(pointers), gpu_});
    HLOD_ASSIGN_OR_RETURN(Step step, Routines().Load(call, {std::move(pointers), gpu_}));
    step.workspace_bytes = std::max(step.workspace_bytes, kLibraryAlignment);
    return step;
  }

 private:
  const wire::Program& program_;
  const Kernels& kernels_;
  Gpu& gpu_;
};

class CudaExecutable final : public Executable {
 public:
  CudaExecutable(const wire::Program& program, Gpu& gpu) : gpu_(gpu), memory_(program) {}
  ~CudaExecutable() override { gpu_.Enter().IgnoreError(); }

  absl::Status Load(const wire::Program& program, bool use_cache);

  absl::Status Run(absl::Span<const void* const> arguments, absl::Span<void* const> results,
                   const RunOptions& options) const override;

  int64_t temp_bytes() const override { return memory_.scratch_bytes() + steps_.workspace_bytes(); }

 private:
  // The bases tell the stream too, by its cancel flag.
  struct GraphSet {
    Bases bases;
    Graphs graphs;
  };

  absl::Status LoadKernels(const wire::Program& program, bool use_cache);
  absl::Status LoadConstants(const wire::Program& program);

  GraphSet TakeGraphs(Bases bases) const;
  void KeepGraphs(GraphSet set) const;
  absl::Status Enqueue(absl::Span<const void* const> arguments, absl::Span<void* const> results,
                       Frame& frame) const;

  Gpu& gpu_;
  MemoryPlan memory_;
  Kernels kernels_;
  std::unique_ptr<Gpu::Memory> constants_;
  LoadedProgram<Frame> steps_;

  mutable absl::Mutex mutex_;
  mutable std::list<GraphSet> graph_sets_ ABSL_GUARDED_BY(mutex_);  // The latest first.
};

// The driver compiles each kernel, which takes most of a load.
absl::Status CudaExecutable::LoadKernels(const wire::Program& program, bool use_cache) {
  kernels_.resize(program.kernels_size());
  return RunOnAllCores(program.kernels_size(), [&](int64_t i) -> absl::Status {
    const wire::Kernel& kernel = program.kernels(static_cast<int>(i));
    const std::string ptx = program.code().substr(kernel.offset(), kernel.bytes());
    HLOD_ASSIGN_OR_RETURN(kernels_[i], gpu_.LoadKernel(ptx, use_cache));
    return absl::OkStatus();
  });
}

absl::Status CudaExecutable::LoadConstants(const wire::Program& program) {
  std::string all(memory_.constant_bytes(), '\0');
  memory_.WriteConstants(program, all.data());
  HLOD_ASSIGN_OR_RETURN(constants_, gpu_.Allocate(std::ssize(all)));
  HLOD_ASSIGN_OR_RETURN(const std::shared_ptr<Stream> stream, gpu_.BorrowStream());
  return stream->Upload(constants_->address(), all);
}

absl::Status CudaExecutable::Load(const wire::Program& program, bool use_cache) {
  HLOD_RETURN_IF_ERROR(LoadKernels(program, use_cache));
  HLOD_RETURN_IF_ERROR(LoadConstants(program));
  CudaStepLoader loader(program, kernels_, gpu_);
  return steps_.Load(program, memory_, loader);
}

CudaExecutable::GraphSet CudaExecutable::TakeGraphs(Bases bases) const {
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

absl::Status CudaExecutable::Enqueue(absl::Span<const void* const> arguments,
                                     absl::Span<void* const> results, Frame& frame) const {
  HLOD_RETURN_IF_ERROR(memory_.FillAliasedResults(arguments, results,
                                                  [&](void* to, const void* from, int64_t bytes) {
                                                    return EnqueueCopy(frame, to, from, bytes);
                                                  }));
  if (memory_.counts_draws()) {
    HLOD_RETURN_IF_ERROR(HLOD_DRIVER_CALL(frame.driver, cuMemsetD8Async, frame.stream.counter(), 0,
                                          sizeof(uint64_t), frame.stream.handle()));
  }
  return steps_.Run(frame);
}

absl::Status CudaExecutable::Run(absl::Span<const void* const> arguments,
                                 absl::Span<void* const> results, const RunOptions& options) const {
  HLOD_RETURN_IF_ERROR(memory_.CheckCounts(arguments.size(), results.size()));
  const int64_t own_bytes =
      CeilDiv(std::min(memory_.scratch_bytes(), INT64_MAX / 2), kLibraryAlignment) *
      kLibraryAlignment;
  HLOD_ASSIGN_OR_RETURN(const std::shared_ptr<Stream> stream, gpu_.BorrowStream());
  HLOD_ASSIGN_OR_RETURN(const std::unique_ptr<Gpu::Memory> scratch,
                        gpu_.Allocate(own_bytes + steps_.workspace_bytes()));
  GraphSet set = TakeGraphs(MemoryPlan::BasesFor(
      {scratch->address(), constants_->address(), stream->cancel_flag(), stream->counter()},
      arguments, results));
  Frame frame = {.driver = gpu_.driver(),
                 .stream = *stream,
                 .cancel = options.cancel,
                 .profile = steps_.StartProfile(options),
                 .feeds = options.feeds,
                 .bases = set.bases,
                 .library_workspace = scratch->address() + own_bytes,
                 .graphs = set.graphs};
  absl::Status status = Enqueue(arguments, results, frame);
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
  HLOD_ASSIGN_OR_RETURN(const int capability, CapabilityOf(message.architecture()));
  if (capability > device.capability) {
    return absl::FailedPreconditionError(absl::StrCat("code for sm_", capability, " cannot run on ",
                                                      device.name, ", which is sm_",
                                                      device.capability));
  }
  auto executable = std::make_unique<CudaExecutable>(message, gpu);
  HLOD_RETURN_IF_ERROR(executable->Load(message, use_cache));
  return executable;
}

}  // namespace hlod::cuda
