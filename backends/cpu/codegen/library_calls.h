// The attributes of the routines that the CPU's runtime carries out.

#ifndef HLOD_BACKENDS_CPU_CODEGEN_LIBRARY_CALLS_H_
#define HLOD_BACKENDS_CPU_CODEGEN_LIBRARY_CALLS_H_

#include "absl/status/statusor.h"
#include "compiler/analysis/transposition.h"
#include "compiler/hlo/module.h"
#include "compiler/kernel/builder.h"
#include "protos/routines.pb.h"

namespace hlod::cpu {

// These take the forms that the pipeline leaves.
wire::MatrixProduct DescribeProduct(const Instruction& dot_or_convolution);
absl::StatusOr<wire::Sort> DescribeSort(const Instruction& sort);
wire::TopK DescribeTopK(const Instruction& topk);
wire::Transpose DescribeTranspose(const Transposition& transposition, ElementType type);

// The kernel that wire::Sort describes.
absl::StatusOr<kernel::Kernel> BuildComparator(const Instruction& sort,
                                               const kernel::Traits& traits);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_CODEGEN_LIBRARY_CALLS_H_
