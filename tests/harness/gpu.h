#ifndef HLOD_TESTS_HARNESS_GPU_H_
#define HLOD_TESTS_HARNESS_GPU_H_

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "backends/cuda/runtime/gpu.h"
#include "backends/executable.h"

namespace hlod {

// The first GPU of "cuda" or "cuda-sim".
absl::StatusOr<cuda::Gpu*> FirstGpuOf(std::string_view platform);

// Loads a CUDA program so that it takes buffers on the host. Each run copies them, with `margin`
// bytes on both sides, to the GPU and back. `sizes` are those of the arguments, then the results.
absl::StatusOr<std::unique_ptr<Executable>> LoadMirrored(std::string_view program, cuda::Gpu& gpu,
                                                         Dims sizes, int64_t margin);

}  // namespace hlod

#endif  // HLOD_TESTS_HARNESS_GPU_H_
