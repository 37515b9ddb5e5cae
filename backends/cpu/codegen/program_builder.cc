#include "backends/cpu/codegen/program_builder.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backends/cpu/codegen/library_calls.h"
#include "backends/cpu/codegen/loop_kernel.h"
#include "backends/cpu/codegen/stage_kernel.h"
#include "backends/cpu/runtime/routines/table.h"
#include "compiler/analysis/library_calls.h"
#include "compiler/analysis/stage.h"
#include "compiler/base/status_macros.h"

namespace hlod::cpu {
namespace {

class CpuProgramBuilder final : public ProgramBuilder {
 public:
  CpuProgramBuilder(const ProgramContext& context, const Tuning& tuning)
      : ProgramBuilder(context), tuning_(tuning) {}

 private:
  absl::Status AddFusion(const Instruction& fusion) override;
  absl::Status AddTiles(const Instruction& fusion);
  absl::Status AddProduct(const Instruction& product) override;
  absl::Status AddSort(const Instruction& sort) override;
  absl::StatusOr<bool> AddLoopAsKernel(const Instruction& loop) override;

  absl::Status AddFft(const Instruction& fft) override {
    AddLibraryCall(routines::kFft, DescribeFft(fft), OperandsAndResults(fft));
    return absl::OkStatus();
  }

  absl::Status CheckCustomCall(const wire::LibraryCall& call) const override {
    return Routines().CheckCustomCall(call);
  }

  bool TakesForeignCalls() const override { return true; }

  const Tuning& tuning_;
};

absl::Status CpuProgramBuilder::AddFusion(const Instruction& fusion) {
  if (IsTiledFusion(fusion)) return AddTiles(fusion);
  if (const auto transposition = AsLibraryTransposition(fusion);
      transposition && tiling().count == 1) {
    AddLibraryCall(routines::kTranspose, DescribeTranspose(*transposition, fusion.type()),
                   OperandsAndResults(fusion));
    return absl::OkStatus();
  }
  std::string key = absl::StrCat(kernels_.FingerprintOf(*fusion.called[0]), tiling().parts(), "/",
                                 tiling().parts_per_tile());
  Addresses addresses = OperandsAndResults(fusion);
  std::vector<bool> in_tile;
  for (const Address& address : addresses) {
    in_tile.push_back(address.space == wire::Address::TILE);
    key += in_tile.back() ? 't' : '-';
  }
  if (TakesCancelFlag(fusion, tuning_)) addresses.insert(addresses.begin(), kCancelFlag);
  auto recipe = [&fusion, tiling = tiling(), in_tile = std::move(in_tile),
                 &traits = target_.features, &tuning = tuning_] {
    return BuildStageKernel(fusion, tiling, in_tile, traits, tuning);
  };
  const int64_t size = CodeSizeOf(fusion, target_.tuning.costs);
  AddLaunch(kernels_.Add(std::move(key), size, std::move(recipe)), addresses);
  return absl::OkStatus();
}

absl::Status CpuProgramBuilder::AddTiles(const Instruction& fusion) {
  const Tiling& tiling = fusion.attributes().tiling;
  HLOD_ASSIGN_OR_RETURN(const int32_t body, AddTileSequence(fusion));
  wire::Tiles& tiles = *AddStep({}).mutable_tiles();
  tiles.set_count(tiling.count);
  tiles.set_parts(tiling.uneven_parts);
  tiles.set_parts_per_tile(tiling.uneven_parts_per_tile);
  tiles.set_body(body);
  const double work = EstimateWork(fusion, target_.tuning.costs);
  tiles.set_cycles(std::max(work / static_cast<double>(tuning_.work_per_cycle),
                            static_cast<double>(tuning_.least_reported_cycles)));
  return absl::OkStatus();
}

// The routine addresses an array of which only one tile is there as if all of it were.
absl::Status CpuProgramBuilder::AddProduct(const Instruction& product) {
  Addresses addresses;
  for (BufferNumber buffer : assignment_.BuffersOf(product)) {
    Address& address = addresses.emplace_back(AddressOf(buffer));
    if (address.space == wire::Address::TILE)
      address.tile_bias = tiling().ShareOf(assignment_.aliases().buffers()[buffer].bytes);
  }
  wire::MatrixProduct attributes = DescribeProduct(product);
  attributes.set_rhs_is_loop_invariant(IsLoopInvariant(product.operand(1)));
  AddLibraryCall(routines::kMatrixProduct, attributes, addresses);
  return absl::OkStatus();
}

absl::Status CpuProgramBuilder::AddSort(const Instruction& sort) {
  if (sort.opcode == Opcode::kTopk) {
    AddLibraryCall(routines::kTopK, DescribeTopK(sort), OperandsAndResults(sort));
    return absl::OkStatus();
  }
  HLOD_ASSIGN_OR_RETURN(const wire::Sort attributes, DescribeSort(sort));
  wire::LibraryCall& call = AddLibraryCall(routines::kSort, attributes, OperandsAndResults(sort));
  if (IsKeySort(sort)) return absl::OkStatus();
  HLOD_ASSIGN_OR_RETURN(kernel::Kernel comparator, BuildComparator(sort, target_.features));
  call.add_kernels(static_cast<int32_t>(kernels_.Add(std::move(comparator))));
  return absl::OkStatus();
}

absl::StatusOr<bool> CpuProgramBuilder::AddLoopAsKernel(const Instruction& loop) {
  if (!FitsOneKernel(loop, tuning_)) return false;
  HLOD_ASSIGN_OR_RETURN(LoopKernel built,
                        BuildLoopKernel(loop, assignment_, target_.features, tuning_));
  AddLoopKernel(std::move(built));
  return true;
}

}  // namespace

absl::Status BuildProgram(const ProgramContext& context, const Tuning& tuning) {
  return CpuProgramBuilder(context, tuning).Build();
}

}  // namespace hlod::cpu
