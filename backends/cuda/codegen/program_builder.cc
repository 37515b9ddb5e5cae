#include "backends/cuda/codegen/program_builder.h"

#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backends/cpu/runtime/routines/table.h"
#include "backends/cuda/codegen/fixed_kernels.h"
#include "backends/cuda/codegen/library_calls.h"
#include "backends/cuda/codegen/sort_kernels.h"
#include "backends/cuda/codegen/stage_kernel.h"
#include "backends/cuda/runtime/routines/table.h"
#include "compiler/analysis/library_calls.h"
#include "compiler/base/status_macros.h"

namespace hlod::cuda {
namespace {

class CudaProgramBuilder final : public ProgramBuilder {
 public:
  CudaProgramBuilder(const ProgramContext& context, const Tuning& tuning)
      : ProgramBuilder(context), tuning_(tuning), traits_(context.target.features) {}

 private:
  absl::Status AddFusion(const Instruction& fusion) override;
  absl::Status AddProduct(const Instruction& product) override;
  absl::Status AddSort(const Instruction& sort) override;
  absl::Status AddFft(const Instruction& fft) override;
  absl::Status AddCustomCall(const Instruction& call) override;
  absl::StatusOr<bool> AddLoopAsKernel(const Instruction& loop) override;
  void AddCopy(Address from, Address to, int64_t rows, int64_t row_bytes, int64_t stride) override;

  absl::Status CheckCustomCall(const wire::LibraryCall& call) const override {
    if (Routines().Has(call.routine())) return Routines().CheckCustomCall(call);
    return cpu::Routines().CheckCustomCall(call);  // See LoadOnHost.
  }

  void AddKernel(kernel::Kernel kernel, const Addresses& addresses) {
    AddLaunch(kernels_.Add(std::move(kernel)), addresses);
  }

  const Tuning& tuning_;
  const kernel::Traits& traits_;
};

absl::Status CudaProgramBuilder::AddFusion(const Instruction& fusion) {
  const Schedule schedule =
      ScheduleStage({fusion, AnalyzeStage(*fusion.called[0]), tuning_, false});

  // A result may lie where an operand does.
  const std::vector<BufferNumber> buffers = assignment_.BuffersOf(fusion);
  std::vector<bool> is_exclusive(buffers.size(), true);
  for (size_t result = fusion.operands.size(); result < buffers.size(); ++result) {
    for (size_t other = 0; other < result; ++other) {
      if (assignment_.LocationOf(buffers[other]) == assignment_.LocationOf(buffers[result]))
        is_exclusive[other] = is_exclusive[result] = false;
    }
  }
  std::string key = kernels_.FingerprintOf(*fusion.called[0]);
  for (const bool each : is_exclusive) key += each ? 'x' : '-';

  Addresses addresses = OperandsAndResults(fusion);
  addresses.push_back(Workspace(schedule.workspace_bytes));
  if (PollsCancelFlag(fusion)) addresses.push_back(kCancelFlag);
  const int64_t size = CodeSizeOf(fusion, target_.tuning.costs);
  for (size_t i = 0; i < schedule.launches.size(); ++i) {
    auto recipe = [&fusion, launch = schedule.launches[i], bytes = schedule.workspace_bytes,
                   is_exclusive, &traits = traits_] {
      return BuildStageKernel(fusion, launch, bytes, is_exclusive, traits);
    };
    AddLaunch(kernels_.Add(absl::StrCat(key, i), size, std::move(recipe)), addresses);
  }
  return absl::OkStatus();
}

absl::Status CudaProgramBuilder::AddProduct(const Instruction& product) {
  if (product.opcode == Opcode::kDot) {
    HLOD_ASSIGN_OR_RETURN(const wire::StridedProduct attributes, DescribeProduct(product));
    AddLibraryCall(routines::kMatrixProduct, attributes, OperandsAndResults(product));
  } else {
    HLOD_ASSIGN_OR_RETURN(const wire::Convolution attributes, DescribeConvolution(product));
    AddLibraryCall(routines::kConvolution, attributes, OperandsAndResults(product));
  }
  return absl::OkStatus();
}

absl::Status CudaProgramBuilder::AddSort(const Instruction& sort) {
  HLOD_ASSIGN_OR_RETURN(SortKernels built, BuildSortKernels(sort, tuning_, traits_));
  Addresses addresses = OperandsAndResults(sort);
  addresses.push_back(Workspace(built.workspace_bytes));
  addresses.push_back(kCancelFlag);
  Dims numbers;
  for (kernel::Kernel& kernel : built.kernels) numbers.push_back(kernels_.Add(std::move(kernel)));
  for (const SortKernels::Launch& each : built.launches) {
    wire::Launch& launch = AddLaunch(numbers[each.kernel], addresses);
    launch.set_begin(each.begin);
    launch.set_end(each.end);
  }
  return absl::OkStatus();
}

absl::Status CudaProgramBuilder::AddFft(const Instruction& fft) {
  const Instruction* operand = fft.operand(0);
  const FftType type = fft.attributes().fft_type;
  const Address result = AddressOf(&fft);
  if (operand->shape.element_count() == 0) {
    AddKernel(ZeroKernel(fft.shape.byte_size(), traits_), {result});
    return absl::OkStatus();
  }
  Address source = AddressOf(operand);
  if (type == FftType::kIrfft) {
    source = Workspace(operand->shape.byte_size());
    AddKernel(PrepareSpectrumKernel(fft, traits_), {AddressOf(operand), source});
  }
  AddLibraryCall(routines::kFft, DescribeFft(fft), {source, result});
  if (type == FftType::kIfft) AddKernel(ScaleSignalKernel(fft, traits_), {result});
  return absl::OkStatus();
}

absl::Status CudaProgramBuilder::AddCustomCall(const Instruction& call) {
  if (!IsCountDraws(call)) return ProgramBuilder::AddCustomCall(call);
  AddKernel(CountKernel(traits_), {{wire::Address::DRAWS}, AddressOf(&call)});
  return absl::OkStatus();
}

absl::StatusOr<bool> CudaProgramBuilder::AddLoopAsKernel(const Instruction& loop) {
  if (!FitsOneBlock(loop, tuning_)) return false;
  HLOD_ASSIGN_OR_RETURN(LoopKernel built, BuildLoopKernel(loop, assignment_, tuning_, traits_));
  AddLoopKernel(std::move(built));
  return true;
}

// The runtime copies only one row.
void CudaProgramBuilder::AddCopy(Address from, Address to, int64_t rows, int64_t row_bytes,
                                 int64_t stride) {
  if (rows == 1) return ProgramBuilder::AddCopy(from, to, rows, row_bytes, stride);
  const int64_t unit = std::gcd(std::gcd(row_bytes, stride), std::gcd(to.offset, 16));
  AddKernel(SpreadRowsKernel(rows, row_bytes, stride, unit, traits_), {from, to});
}

}  // namespace

absl::Status BuildProgram(const ProgramContext& context, const Tuning& tuning) {
  return CudaProgramBuilder(context, tuning).Build();
}

}  // namespace hlod::cuda
