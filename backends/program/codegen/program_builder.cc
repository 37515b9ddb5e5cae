#include "backends/program/codegen/program_builder.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backends/program/codegen/custom_call.h"
#include "compiler/analysis/library_calls.h"
#include "compiler/analysis/loop_analysis.h"
#include "compiler/analysis/stage.h"
#include "compiler/base/status_macros.h"
#include "compiler/hlo/collectives.h"
#include "compiler/hlo/custom_calls.h"
#include "compiler/hlo/walk.h"

namespace hlod {
namespace {

// Enough of the client's instructions to recognise a step in a profile.
constexpr int kMaxOrigins = 16;

void AddOrigins(const Instruction& instruction, wire::Step& step) {
  auto add = [&](const Instruction& x) {
    if (x.origin >= 0 && step.origins_size() < kMaxOrigins &&
        std::ranges::count(step.origins(), x.origin) == 0) {
      step.add_origins(x.origin);
    }
  };
  add(instruction);
  if (!IsLoopFusion(instruction)) return;
  for (const Instruction* each : std::views::reverse(instruction.called[0]->instructions())) {
    if (!each->operands.empty() && each->opcode != Opcode::kBroadcast) add(*each);
  }
}

}  // namespace

ProgramBuilder::ProgramBuilder(const ProgramContext& context)
    : target_(context.target),
      assignment_(context.assignment),
      kernels_(context.kernels),
      module_(context.module),
      effects_(context.module),
      program_(context.program),
      collectives_(context.module, context.assignment.scratch_bytes(), context.program) {}

absl::Status ProgramBuilder::Build() && {
  DescribeBuffers();
  return AddSequence(*module_.entry(), {}).status();
}

void ProgramBuilder::DescribeBuffers() {
  const std::vector<Instruction*> parameters = module_.entry()->Parameters();
  std::vector<int64_t> first_arguments = {0};
  for (const Instruction* parameter : parameters) {
    first_arguments.push_back(first_arguments.back() + parameter->shape.leaf_count());
  }
  program_.set_argument_count(first_arguments.back());
  program_.set_result_count(module_.entry()->root()->shape.leaf_count());
  for (const Donation& donation : module_.donations()) {
    wire::Alias& alias = *program_.add_aliases();
    alias.set_argument(first_arguments[donation.parameter] + donation.parameter_leaf);
    alias.set_result(donation.result_leaf);
    const BufferNumber buffer =
        assignment_.BufferOf(parameters[donation.parameter], donation.parameter_leaf);
    alias.set_bytes(assignment_.aliases().buffers()[buffer].bytes);
  }
  for (const Literal& constant : assignment_.constants()) program_.add_constants(constant.bytes());
  program_.set_scratch_bytes(collectives_.scratch_end());
  if (module_.grid().count() > 1)
    program_.set_device_count(static_cast<int32_t>(module_.grid().count()));
  program_.set_tile_bytes(assignment_.tile_bytes());
}

ProgramBuilder::Address ProgramBuilder::AddressOf(BufferNumber buffer) const {
  const Location& location = assignment_.LocationOf(buffer);
  return {static_cast<wire::Address::Space>(location.space), location.index, location.offset};
}

ProgramBuilder::Addresses ProgramBuilder::OperandsAndResults(const Instruction& instruction) const {
  Addresses addresses;
  for (BufferNumber buffer : assignment_.BuffersOf(instruction))
    addresses.push_back(AddressOf(buffer));
  return addresses;
}

// Steps run one at a time, so all have the same one.
ProgramBuilder::Address ProgramBuilder::Workspace(int64_t bytes) {
  const int64_t offset = collectives_.scratch_end();
  program_.set_scratch_bytes(
      std::max(program_.scratch_bytes(), offset + std::min(bytes, INT64_MAX - offset)));
  return {.space = wire::Address::SCRATCH, .offset = offset};
}

wire::Step& ProgramBuilder::AddStep(const Addresses& addresses) {
  wire::Step& step = *place_.sequence->add_steps();
  AddOrigins(*place_.instruction, step);
  for (const Address& each : addresses) {
    wire::Address& address = *step.add_addresses();
    address.set_space(each.space);
    address.set_index(each.index);
    address.set_offset(each.offset);
    address.set_tile_bias(each.tile_bias);
  }
  return step;
}

wire::Launch& ProgramBuilder::AddLaunch(int64_t kernel, const Addresses& addresses) {
  wire::Launch& launch = *AddStep(addresses).mutable_launch();
  launch.set_kernel(static_cast<int32_t>(kernel));
  return launch;
}

void ProgramBuilder::AddLoopKernel(LoopKernel built) {
  Addresses addresses = {kCancelFlag};
  for (BufferNumber buffer : built.arguments) addresses.push_back(AddressOf(buffer));
  AddLaunch(kernels_.Add(std::move(built.kernel)), addresses);
}

void ProgramBuilder::AddBoundedLoopKernel(LoopKernel built, std::optional<int64_t> launches) {
  const Address is_paused = Workspace(1);
  Addresses addresses = {kCancelFlag};
  for (BufferNumber buffer : built.arguments) addresses.push_back(AddressOf(buffer));
  addresses.push_back(is_paused);
  wire::Loop& loop = *AddStep({is_paused}).mutable_loop();
  wire::Sequence* outer = std::exchange(place_.sequence, program_.add_sequences());
  AddLaunch(kernels_.Add(std::move(built.kernel)), addresses);
  place_.sequence = outer;
  if (launches) {
    loop.set_trips(*launches);
  } else {
    loop.set_condition(program_.sequences_size() - 1);
    program_.add_sequences();  // The condition does all the work.
  }
  loop.set_body(program_.sequences_size() - 1);
}

wire::LibraryCall& ProgramBuilder::AddLibraryCall(std::string_view routine,
                                                  const google::protobuf::MessageLite& attributes,
                                                  const Addresses& addresses) {
  wire::LibraryCall& call = *AddStep(addresses).mutable_library_call();
  call.set_routine(routine);
  call.set_attributes(attributes.SerializeAsString());
  return call;
}

const Instruction* ProgramBuilder::NextAfter(const Instruction& instruction) const {
  for (const Instruction* each :
       place_.computation->instructions() | std::views::drop(instruction.id + 1)) {
    if (!OnlyForwards(*each) && each->opcode != Opcode::kConstant &&
        each->opcode != Opcode::kParameter)
      return each;
  }
  return nullptr;
}

// A constant, or state that the body passes through, so that the loop does not define it anew.
bool ProgramBuilder::IsLoopInvariant(const Instruction* array) const {
  if (place_.loop == nullptr) return false;
  const Computation& body = *place_.loop->called[0];
  const Dataflow& dataflow = assignment_.dataflow();
  for (ValueId id = dataflow.ValuesOf(array)[0]; id != kNoValue; id = dataflow.ArgumentFor(id)) {
    const ValueInfo& value = dataflow.value(id);
    if (value.instruction->opcode == Opcode::kConstant) return true;
    if (value.instruction == body.Parameters()[0])
      return dataflow.ValuesOf(body.root())[value.leaf] == id;
  }
  return false;
}

wire::Fft ProgramBuilder::DescribeFft(const Instruction& fft) {
  const Dims& lengths = fft.attributes().sizes;
  const FftType type = fft.attributes().fft_type;
  wire::Fft step;
  step.set_batch(Product(DimSpan(fft.shape.dims()).first(fft.shape.rank() - lengths.size())));
  step.mutable_lengths()->Assign(lengths.begin(), lengths.end());
  step.set_inverse(type == FftType::kIfft || type == FftType::kIrfft);
  step.set_real(type == FftType::kRfft || type == FftType::kIrfft);
  step.set_double_precision(RealTypeOf(fft.type()) == ElementType::kF64);
  return step;
}

void ProgramBuilder::AddCopy(Address from, Address to, int64_t rows, int64_t row_bytes,
                             int64_t stride) {
  wire::Copy& copy = *AddStep({from, to}).mutable_copy();
  copy.set_rows(rows);
  copy.set_row_bytes(row_bytes);
  copy.set_target_stride(stride);
}

// A copy is a concatenation of one part. A row of the result is a row of each part, side by side.
void ProgramBuilder::AddCopies(const Instruction& instruction) {
  const int64_t dim = instruction.dimensions.empty() ? 0 : instruction.dimensions[0];
  const int64_t rows = Product(DimSpan(instruction.shape.dims()).first(dim));
  int64_t offset = 0;
  for (const Instruction* part : instruction.operands) {
    const int64_t bytes = part->shape.byte_size();
    if (bytes == 0) continue;
    Address to = AddressOf(&instruction);
    to.offset += std::exchange(offset, offset + bytes / rows);
    AddCopy(AddressOf(part), to, rows, bytes / rows, instruction.shape.byte_size() / rows);
  }
}

void ProgramBuilder::AddFeed(const Instruction& feed) {
  const bool inwards = feed.opcode == Opcode::kInfeed;
  const Instruction* holder = inwards ? &feed : feed.operand(0);
  wire::Feed arrays;
  Addresses addresses;
  for (const Shape& leaf : (inwards ? holder->shape.element(0) : holder->shape).Leaves()) {
    addresses.push_back(AddressOf(holder, arrays.arrays_size()));
    DescribeArray(leaf, *arrays.add_arrays());
  }
  wire::Step& step = AddStep(addresses);
  (inwards ? step.mutable_infeed() : step.mutable_outfeed())->CopyFrom(arrays);
}

void ProgramBuilder::AddCollective(const Instruction& x) {
  const Address source = x.opcode == Opcode::kRecv ? AddressOf(&x) : AddressOf(x.operand(0));
  const Address target = x.opcode == Opcode::kSend
                             ? Address{wire::Address::SCRATCH, 0, collectives_.MailboxOf(x)}
                             : AddressOf(&x);
  collectives_.Describe(x, *AddStep({source, target}).mutable_collective());
}

absl::Status ProgramBuilder::AddLoop(const Instruction& loop) {
  HLOD_ASSIGN_OR_RETURN(const bool is_kernel, AddLoopAsKernel(loop));
  if (is_kernel) return absl::OkStatus();
  const Computation& condition = *loop.called[1];
  wire::Loop& step = *AddStep({AddressOf(condition.root())}).mutable_loop();
  HLOD_ASSIGN_OR_RETURN(const int32_t body, AddSequence(*loop.called[0], {.loop = &loop}));
  step.set_body(body);
  if (const auto trips = effects_.Has(condition) ? std::nullopt : FusedTripCount(loop)) {
    step.set_trips(*trips);
    return absl::OkStatus();
  }
  HLOD_ASSIGN_OR_RETURN(const int32_t test, AddSequence(condition, {}));
  step.set_condition(test);
  return absl::OkStatus();
}

absl::Status ProgramBuilder::AddBranch(const Instruction& conditional) {
  wire::Branch& branch = *AddStep({AddressOf(conditional.operand(0))}).mutable_branch();
  branch.set_on_pred(conditional.operand(0)->type() == ElementType::kPred);
  for (const Computation* callee : conditional.called) {
    HLOD_ASSIGN_OR_RETURN(const int32_t number, AddSequence(*callee, {.loop = place_.loop}));
    branch.add_branches(number);
  }
  return absl::OkStatus();
}

absl::Status ProgramBuilder::Unsupported(const Instruction& instruction,
                                         std::string_view what) const {
  return absl::UnimplementedError(absl::StrCat("instruction ", instruction.name, ": ", what,
                                               " is not supported on the ", target_.name,
                                               " target"));
}

absl::Status ProgramBuilder::AddCustomCall(const Instruction& call) {
  wire::LibraryCall& step = *AddStep(OperandsAndResults(call)).mutable_library_call();
  DescribeCustomCall(call, step);
  for (int leaf = 0; leaf < step.results_size(); ++leaf) {
    const AliasAnalysis& aliases = assignment_.aliases();
    const int64_t last_use = aliases.buffers()[assignment_.BufferOf(&call, leaf)].end;
    step.mutable_results(leaf)->set_is_unused(last_use == aliases.TimeOf(&call).end);
  }
  absl::Status status = CheckCustomCall(step);
  if (absl::IsNotFound(status) && TakesForeignCalls() &&
      call.attributes().api_version == CallingConvention::kTypedFfi) {
    step.set_is_foreign(true);
    status = absl::OkStatus();
  }
  const std::string what = absl::StrCat("the custom call ", step.routine());
  if (absl::IsNotFound(status)) return Unsupported(call, what);
  if (!call.called.empty()) return Unsupported(call, what + " with called computations");
  if (status.ok()) return status;
  return {status.code(),
          absl::StrCat("instruction ", call.name, ": ", what, " ", status.message())};
}

absl::Status ProgramBuilder::AddSteps(const Instruction& instruction) {
  if (IsCollective(instruction.opcode)) {
    AddCollective(instruction);
    return absl::OkStatus();
  }
  if (IsDeviceNumber(instruction)) {
    AddCopy({wire::Address::DEVICE_NUMBER}, AddressOf(&instruction), 1, 4, 4);
    return absl::OkStatus();
  }
  const bool is_empty = instruction.shape.byte_size() == 0;
  switch (instruction.opcode) {
    case Opcode::kAfterAll:
    case Opcode::kConstant:
    case Opcode::kParameter:
      return absl::OkStatus();
    case Opcode::kConcatenate:
    case Opcode::kCopy:
      AddCopies(instruction);
      return absl::OkStatus();
    case Opcode::kInfeed:
    case Opcode::kOutfeed:
      AddFeed(instruction);
      return absl::OkStatus();
    case Opcode::kWhile:
      return AddLoop(instruction);
    case Opcode::kConditional:
      return AddBranch(instruction);
    case Opcode::kFusion:
      return AddFusion(instruction);
    case Opcode::kConvolution:
    case Opcode::kDot:
      return AddProduct(instruction);
    case Opcode::kSort:
    case Opcode::kTopk:
      return is_empty ? absl::OkStatus() : AddSort(instruction);
    case Opcode::kFft:
      return is_empty ? absl::OkStatus() : AddFft(instruction);
    case Opcode::kCustomCall:
      return IsAllocation(instruction) ? absl::OkStatus() : AddCustomCall(instruction);
    default:
      return Unsupported(instruction, NameOf(instruction.opcode));
  }
}

absl::Status ProgramBuilder::AddStepsWithin(const Instruction& instruction) {
  place_.instruction = &instruction;
  return OnlyForwards(instruction) ? absl::OkStatus() : AddSteps(instruction);
}

absl::StatusOr<int32_t> ProgramBuilder::AddTileSequence(const Instruction& fusion) {
  return AddSequence(*fusion.called[0], {place_.loop, fusion.attributes().tiling});
}

// Returns the sequence's number, which follows those of the sequences that it runs.
absl::StatusOr<int32_t> ProgramBuilder::AddSequence(const Computation& computation, Place place) {
  place.sequence = google::protobuf::Arena::Create<wire::Sequence>(program_.GetArena());
  place.computation = &computation;
  const Place outer = std::exchange(place_, place);
  for (const Instruction* each : Walk(computation)) {
    place_.instruction = each;
    if (!OnlyForwards(*each)) HLOD_RETURN_IF_ERROR(AddSteps(*each));
  }
  program_.mutable_sequences()->AddAllocated(place.sequence);
  place_ = outer;
  return program_.sequences_size() - 1;
}

}  // namespace hlod
