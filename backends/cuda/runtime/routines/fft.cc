#include <memory>
#include <optional>
#include <utility>

#include "backends/cuda/runtime/routines/table.h"
#include "compiler/base/status_macros.h"

#define HLOD_FFT_CALL(function, ...) \
  HLOD_RETURN_IF_ERROR(              \
      CheckLibrary(library_.function(__VA_ARGS__), kFftAllocationFailed, #function))

namespace hlod::cuda {
namespace {

int TransformOf(const wire::Fft& fft) {
  if (!fft.real()) return fft.double_precision() ? kFftZ2Z : kFftC2C;
  if (fft.inverse()) return fft.double_precision() ? kFftZ2D : kFftC2R;
  return fft.double_precision() ? kFftD2Z : kFftR2C;
}

// Each run brings its own stream and workspace to the plan.
class Plan {
 public:
  explicit Plan(const FftLibrary& library) : library_(library) {}
  Plan(const Plan&) = delete;
  ~Plan() {
    if (plan_) library_.cufftDestroy(*plan_);
  }

  absl::Status Make(const wire::Fft& fft, size_t& workspace_bytes) {
    int plan = 0;
    HLOD_FFT_CALL(cufftCreate, &plan);
    plan_ = plan;
    direction_ = fft.inverse() ? kFftInverse : kFftForward;
    std::vector<int64_t> lengths(fft.lengths().begin(), fft.lengths().end());
    HLOD_FFT_CALL(cufftSetAutoAllocation, plan, 0);
    // Without embedding sizes, cuFFT takes both arrays as contiguous, and ignores their strides.
    HLOD_FFT_CALL(cufftMakePlanMany64, plan, fft.lengths_size(), lengths.data(), nullptr, 1, 0,
                  nullptr, 1, 0, TransformOf(fft), fft.batch(), &workspace_bytes);
    return absl::OkStatus();
  }

  absl::Status Run(char* input, char* output, const Frame& frame) {
    const absl::MutexLock lock(mutex_);
    const int plan = plan_.value_or(0);
    HLOD_FFT_CALL(cufftSetStream, plan, frame.stream.handle());
    HLOD_FFT_CALL(cufftSetWorkArea, plan, frame.library_workspace);
    HLOD_FFT_CALL(cufftXtExec, plan, input, output, direction_);
    return absl::OkStatus();
  }

 private:
  const FftLibrary& library_;
  absl::Mutex mutex_;
  std::optional<int> plan_;
  int direction_ = kFftForward;
};

}  // namespace

LoadedStep LoadFft(const wire::Fft& fft, const CallContext& context) {
  HLOD_ASSIGN_OR_RETURN(const FftLibrary* library, context.gpu.platform().fft());
  auto plan = std::make_shared<Plan>(*library);
  size_t workspace_bytes = 0;
  HLOD_RETURN_IF_ERROR(plan->Make(fft, workspace_bytes));
  auto step = [plan, at = context.pointers](Frame& frame) {
    return plan->Run(frame.Resolve(at[0]), frame.Resolve(at[1]), frame);
  };
  return Step{std::move(step), static_cast<int64_t>(workspace_bytes)};
}

}  // namespace hlod::cuda
