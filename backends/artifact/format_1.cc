#include "backends/artifact/format_1.h"

#include <iterator>
#include <utility>

#include "backends/program/runtime/routine_names.h"
#include "protos/format_1.pb.h"

namespace hlod {
namespace {

constexpr std::string_view kArchitectures[] = {"baseline", "avx2", "avx512"};

// Format 1 describes a kernel anew at each call.
int32_t AddKernel(const wire::Kernel& kernel, wire::Program& program) {
  *program.add_kernels() = kernel;
  return program.kernels_size() - 1;
}

void ConvertStep(const format_1::Step& old, wire::Program& program, wire::Step& step) {
  *step.mutable_addresses() = old.addresses();
  *step.mutable_origins() = old.origins();
  auto call = [&](std::string_view routine, std::string_view attributes) {
    step.mutable_library_call()->set_routine(routine);
    step.mutable_library_call()->set_attributes(attributes);
  };
  switch (old.kind_case()) {
    case format_1::Step::kKernel:
      return step.mutable_launch()->set_kernel(AddKernel(old.kernel(), program));
    case format_1::Step::kCopy:
      return step.mutable_copy()->CopyFrom(old.copy());
    case format_1::Step::kLoop:
      return step.mutable_loop()->CopyFrom(old.loop());
    case format_1::Step::kBranch:
      return step.mutable_branch()->CopyFrom(old.branch());
    case format_1::Step::kTiles:
      return step.mutable_tiles()->CopyFrom(old.tiles());
    case format_1::Step::kInfeed:
      step.mutable_addresses()->erase(step.addresses().begin());
      return step.mutable_infeed()->CopyFrom(old.infeed());
    case format_1::Step::kOutfeed:
      return step.mutable_outfeed()->CopyFrom(old.outfeed());
    case format_1::Step::kMatrixProduct:
      return call(routines::kMatrixProduct, old.matrix_product());
    case format_1::Step::kTopK:
      return call(routines::kTopK, old.top_k());
    case format_1::Step::kFft:
      return call(routines::kFft, old.fft());
    case format_1::Step::kCountDraws:
      return call(routines::kCountDraws, "");
    case format_1::Step::kSort:
      if (old.sort().has_comparator())
        step.mutable_library_call()->add_kernels(AddKernel(old.sort().comparator(), program));
      return call(routines::kSort, old.sort().SerializeAsString());
    case format_1::Step::KIND_NOT_SET:
      return;
  }
}

}  // namespace

absl::StatusOr<std::string> ConvertFormat1Program(std::string_view program) {
  format_1::Program old;
  if (!old.ParseFromString(program) || old.isa() >= std::size(kArchitectures))
    return absl::DataLossError("the artifact holds no CPU program");
  wire::Program converted;
  converted.set_architecture(kArchitectures[old.isa()]);
  converted.set_code(std::move(*old.mutable_code()));
  converted.mutable_constants()->Swap(old.mutable_constants());
  converted.set_argument_count(old.argument_count());
  converted.set_result_count(old.result_count());
  converted.mutable_aliases()->Swap(old.mutable_aliases());
  converted.set_scratch_bytes(old.scratch_bytes());
  converted.set_tile_bytes(old.tile_bytes());
  for (const format_1::Sequence& steps : old.sequences()) {
    wire::Sequence& sequence = *converted.add_sequences();
    for (const format_1::Step& step : steps.steps())
      ConvertStep(step, converted, *sequence.add_steps());
  }
  return converted.SerializeAsString();
}

}  // namespace hlod
