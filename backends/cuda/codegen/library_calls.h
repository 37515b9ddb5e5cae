// Describes the instructions that NVIDIA's libraries carry out.

#ifndef HLOD_BACKENDS_CUDA_CODEGEN_LIBRARY_CALLS_H_
#define HLOD_BACKENDS_CUDA_CODEGEN_LIBRARY_CALLS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "protos/routines.pb.h"

namespace hlod::cuda {

// These take the forms that the pipeline leaves, and answer INTERNAL for any other.
absl::StatusOr<wire::StridedProduct> DescribeProduct(const Instruction& dot);
absl::StatusOr<wire::Convolution> DescribeConvolution(const Instruction& convolution);

}  // namespace hlod::cuda

#endif  // HLOD_BACKENDS_CUDA_CODEGEN_LIBRARY_CALLS_H_
