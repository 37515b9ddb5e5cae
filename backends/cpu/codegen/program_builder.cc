#include "backends/cpu/codegen/program_builder.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backends/cpu/codegen/library_steps.h"
#include "backends/cpu/codegen/link.h"
#include "backends/cpu/codegen/loop_kernel.h"
#include "backends/cpu/codegen/stage_kernel.h"
#include "backends/llvm/program_parts.h"
#include "compiler/analysis/stage.h"
#include "compiler/base/status_macros.h"
#include "compiler/hlo/walk.h"

namespace hlod::cpu {
namespace {

void AddOrigins(const Instruction& instruction, wire::Step& step) {
  for (int32_t origin : OriginsOf(instruction)) step.add_origins(origin);
}

class ProgramBuilder {
 public:
  ProgramBuilder(const BufferAssignment& assignment, const Tuning& tuning, KernelSet& kernels,
                 wire::Program& program)
      : assignment_(assignment), tuning_(tuning), kernels_(kernels), program_(program) {}

  // Returns the sequence's number. There are several tiles inside a tiled fusion.
  absl::StatusOr<int32_t> AddSequence(const Computation& computation, const Tiling& tiling = {1});

 private:
  wire::Address& AddAddress(BufferNumber buffer, wire::Step& step) const;
  absl::Status AddSteps(const Instruction& instruction, const Tiling& tiling,
                        wire::Sequence& sequence);
  void AddCopies(const Instruction& instruction, wire::Sequence& sequence) const;
  void DescribeStage(const Instruction& fusion, const Tiling& tiling, wire::Step& step);
  absl::Status DescribeTiles(const Instruction& fusion, wire::Step& step);
  absl::Status DescribeLoop(const Instruction& loop, wire::Step& step);

  bool IsLoopInvariant(const Instruction* array) const;

  const Instruction* loop_ = nullptr;  // The innermost whose body is being added.
  const BufferAssignment& assignment_;
  const Tuning& tuning_;
  KernelSet& kernels_;
  wire::Program& program_;
};

wire::Address& ProgramBuilder::AddAddress(BufferNumber buffer, wire::Step& step) const {
  const Location& location = assignment_.LocationOf(buffer);
  wire::Address& address = *step.add_addresses();
  address.set_space(static_cast<wire::Address::Space>(location.space));
  address.set_index(location.index);
  address.set_offset(location.offset);
  return address;
}

void ProgramBuilder::AddCopies(const Instruction& instruction, wire::Sequence& sequence) const {
  for (const RowCopy& part : RowCopiesOf(instruction)) {
    wire::Step& step = *sequence.add_steps();
    AddOrigins(instruction, step);
    AddAddress(assignment_.BufferOf(part.source), step);
    wire::Address& target = AddAddress(assignment_.BufferOf(&instruction), step);
    target.set_offset(target.offset() + part.offset);
    wire::Copy& copy = *step.mutable_copy();
    copy.set_rows(part.rows);
    copy.set_row_bytes(part.row_bytes);
    copy.set_target_stride(part.stride);
  }
}

void ProgramBuilder::DescribeStage(const Instruction& fusion, const Tiling& tiling,
                                   wire::Step& step) {
  std::string key = absl::StrCat(kernels_.FingerprintOf(*fusion.called[0]), tiling.parts(), "/",
                                 tiling.parts_per_tile());
  std::vector<bool> in_tile;
  if (TakesCancelFlag(fusion)) step.add_addresses()->set_space(wire::Address::CANCEL_FLAG);
  for (BufferNumber buffer : assignment_.BuffersOf(fusion)) {
    in_tile.push_back(AddAddress(buffer, step).space() == wire::Address::TILE);
    key += in_tile.back() ? 't' : '-';
  }
  auto recipe = [&fusion, tiling, in_tile = std::move(in_tile), &traits = kernels_.traits(),
                 &tuning = tuning_] {
    return BuildStageKernel(fusion, tiling, in_tile, traits, tuning);
  };
  step.mutable_kernel()->set_entry(
      kernels_.Add(std::move(key), CodeSizeOf(fusion), std::move(recipe)));
}

// A constant, or state that the body passes through, so that the loop does not define it anew.
bool ProgramBuilder::IsLoopInvariant(const Instruction* array) const {
  const Dataflow& dataflow = assignment_.dataflow();
  for (ValueId id = dataflow.ValuesOf(array)[0]; id != kNoValue; id = dataflow.ArgumentFor(id)) {
    const ValueInfo& value = dataflow.value(id);
    if (value.instruction->opcode == Opcode::kConstant) return true;
    const std::vector<Instruction*>& body = loop_->called[0]->instructions();
    if (value.instruction->opcode == Opcode::kParameter &&
        value.instruction->id < std::ssize(body) &&
        body[value.instruction->id] == value.instruction) {
      return dataflow.ValuesOf(loop_->called[0]->root())[value.leaf] == id;
    }
  }
  return false;
}

absl::Status ProgramBuilder::DescribeTiles(const Instruction& fusion, wire::Step& step) {
  constexpr double kWorkPerCycle = 8;
  const Tiling& tiling = fusion.attributes().tiling;
  HLOD_ASSIGN_OR_RETURN(const int32_t body, AddSequence(*fusion.called[0], tiling));
  wire::Tiles& tiles = tiling.is_even() ? *step.mutable_tiles() : *step.mutable_uneven_tiles();
  tiles.set_count(tiling.count);
  tiles.set_parts(tiling.uneven_parts);
  tiles.set_parts_per_tile(tiling.uneven_parts_per_tile);
  tiles.set_body(body);
  tiles.set_cycles(std::max(EstimateWork(fusion) / kWorkPerCycle,
                            static_cast<double>(tuning_.least_reported_cycles)));
  return absl::OkStatus();
}

absl::Status ProgramBuilder::DescribeLoop(const Instruction& loop, wire::Step& step) {
  if (FitsOneKernel(loop, tuning_)) {
    HLOD_ASSIGN_OR_RETURN(LoopKernel built,
                          BuildLoopKernel(loop, assignment_, kernels_.traits(), tuning_));
    step.add_addresses()->set_space(wire::Address::CANCEL_FLAG);
    for (BufferNumber buffer : built.arguments) AddAddress(buffer, step);
    step.mutable_kernel()->set_entry(kernels_.Add(std::move(built.kernel)));
    return absl::OkStatus();
  }
  AddAddress(assignment_.BufferOf(loop.called[1]->root()), step);
  const Instruction* outer = std::exchange(loop_, nullptr);
  HLOD_ASSIGN_OR_RETURN(const int32_t condition, AddSequence(*loop.called[1]));
  loop_ = &loop;
  HLOD_ASSIGN_OR_RETURN(const int32_t body, AddSequence(*loop.called[0]));
  loop_ = outer;
  step.mutable_loop()->set_condition(condition);
  step.mutable_loop()->set_body(body);
  return absl::OkStatus();
}

absl::Status ProgramBuilder::AddSteps(const Instruction& instruction, const Tiling& tiling,
                                      wire::Sequence& sequence) {
  if (OnlyForwards(instruction)) return absl::OkStatus();
  const bool is_pure = instruction.opcode == Opcode::kSort || instruction.opcode == Opcode::kTopk;
  if (is_pure && instruction.shape.byte_size() == 0) return absl::OkStatus();
  switch (instruction.opcode) {
    case Opcode::kAfterAll:
    case Opcode::kConstant:
    case Opcode::kParameter:
      return absl::OkStatus();
    case Opcode::kConcatenate:
    case Opcode::kCopy:
      AddCopies(instruction, sequence);
      return absl::OkStatus();
    default:
      break;
  }

  wire::Step& step = *sequence.add_steps();
  AddOrigins(instruction, step);
  if (IsLoopFusion(instruction)) {
    DescribeStage(instruction, tiling, step);
  } else if (IsTiledFusion(instruction)) {
    return DescribeTiles(instruction, step);
  } else if (instruction.opcode == Opcode::kWhile) {
    return DescribeLoop(instruction, step);
  } else if (instruction.opcode == Opcode::kConditional) {
    AddAddress(assignment_.BufferOf(instruction.operand(0)), step);
    step.mutable_branch()->set_on_pred(instruction.operand(0)->type() == ElementType::kPred);
    for (const Computation* branch : instruction.called) {
      HLOD_ASSIGN_OR_RETURN(const int32_t number, AddSequence(*branch));
      step.mutable_branch()->add_branches(number);
    }
  } else {
    for (BufferNumber buffer : assignment_.BuffersOf(instruction)) {
      wire::Address& address = AddAddress(buffer, step);
      if (address.space() != wire::Address::TILE) continue;
      address.set_tile_bias(tiling.ShareOf(assignment_.aliases().buffers()[buffer].bytes));
    }
    HLOD_RETURN_IF_ERROR(DescribeLibraryStep(instruction, kernels_, step));
    if (step.has_matrix_product() && loop_ != nullptr) {
      step.mutable_matrix_product()->set_rhs_is_loop_invariant(
          IsLoopInvariant(instruction.operand(1)));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<int32_t> ProgramBuilder::AddSequence(const Computation& computation,
                                                    const Tiling& tiling) {
  auto* sequence = google::protobuf::Arena::Create<wire::Sequence>(program_.GetArena());
  for (const Instruction* each : Walk(computation)) {
    HLOD_RETURN_IF_ERROR(AddSteps(*each, tiling, *sequence));
  }
  program_.mutable_sequences()->AddAllocated(sequence);
  return program_.sequences_size() - 1;
}

}  // namespace

absl::Status BuildProgram(const Module& module, const BufferAssignment& assignment,
                          const Tuning& tuning, KernelSet& kernels, wire::Program& program) {
  DescribeBuffers(module, assignment, program);
  program.set_tile_bytes(assignment.tile_bytes());
  return ProgramBuilder(assignment, tuning, kernels, program).AddSequence(*module.entry()).status();
}

int64_t LinkKernels(const KernelSet& kernels, wire::Program& program) {
  std::string& code = *program.mutable_code();
  std::vector<int64_t> entries;
  for (int64_t number = 0; number < kernels.size(); ++number) {
    code.resize((code.size() + kImageAlignment - 1) / kImageAlignment * kImageAlignment);
    entries.push_back(std::ssize(code));
    code += kernels[number].image;
  }
  int64_t calls = 0;
  for (wire::Sequence& sequence : *program.mutable_sequences()) {
    for (wire::Step& step : *sequence.mutable_steps()) {
      if (!step.has_kernel() && !step.sort().has_comparator()) continue;
      wire::KernelCall& call =
          step.has_kernel() ? *step.mutable_kernel() : *step.mutable_sort()->mutable_comparator();
      call.set_tasks(kernels[call.entry()].tasks);
      call.set_cycles(kernels[call.entry()].cycles);
      call.set_entry(entries[call.entry()]);
      ++calls;
    }
  }
  return calls;
}

}  // namespace hlod::cpu
