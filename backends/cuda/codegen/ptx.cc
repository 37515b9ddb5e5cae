#include "backends/cuda/codegen/ptx.h"

#include <algorithm>
#include <bit>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backends/cuda/codegen/assembler.h"
#include "backends/cuda/codegen/grid.h"
#include "backends/llvm/function_builder.h"
#include "llvm/IR/IntrinsicsNVPTX.h"

namespace hlod::cuda {
namespace {

using kernel::Buffer;
using kernel::Node;
using kernel::Op;
using llvm::Value;

constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kSharedSpace = 3;

// Each warp reads the cancel flag across the bus, which takes a microsecond or two, and which all
// blocks share.
constexpr int kTripsPerPollOfOneBlock = 256;
constexpr int kTripsPerPollOfMany = 4096;

struct Parameter {
  int64_t bytes = 0;
  bool is_written = false;
  bool is_exclusive = false;
};

// A swap may reach into the padding that follows every buffer.
std::vector<Parameter> ParametersOf(const kernel::Kernel& kernel) {
  std::vector<Parameter> parameters;
  for (const Buffer& buffer : kernel.buffers) {
    if (buffer.kind != Buffer::Kind::kArgument) continue;
    parameters.resize(std::max<size_t>(parameters.size(), buffer.argument + 1));
    parameters[buffer.argument] = {buffer.bytes, false, buffer.is_exclusive};
  }
  for (const Node& node : kernel.nodes) {
    const bool writes = node.op == Op::kStore || node.op == Op::kScatter ||
                        node.op == Op::kAtomic || node.op == Op::kCompareSwap;
    if (!writes || kernel.buffers[node.target].kind != Buffer::Kind::kArgument) continue;
    Parameter& parameter = parameters[kernel.buffers[node.target].argument];
    parameter.is_written = true;
    if (node.op == Op::kCompareSwap) parameter.bytes = CeilDiv(parameter.bytes, 4) * 4;
  }
  return parameters;
}

// For each node, how many of its low bits are known to be 0, up to 4.
std::vector<int> LowZeros(const kernel::Kernel& kernel) {
  std::vector<int> zeros(kernel.nodes.size());
  for (size_t id = 0; id < zeros.size(); ++id) {
    const Node& node = kernel.nodes[id];
    if (!IsInteger(node.type)) continue;
    auto of = [&](int position) { return zeros[node.operands[position]]; };
    if (node.op == Op::kConstant) zeros[id] = std::countr_zero<uint64_t>(node.immediate | 16);
    if (node.op == Op::kAdd || node.op == Op::kSub) zeros[id] = std::min(of(0), of(1));
    if (node.op == Op::kMul) zeros[id] = std::min(of(0) + of(1), 4);
    if (node.op == Op::kCast) zeros[id] = of(0);
  }
  return zeros;
}

// Accesses are made lane by lane, each with the alignment that is known for it. NVPTX's own passes
// join neighbours into vector instructions.
class GpuFunction final : public FunctionBuilder {
 public:
  GpuFunction(const kernel::Kernel& kernel, llvm::Module& module)
      : FunctionBuilder(kernel, module), low_zeros_(LowZeros(kernel)) {}

 private:
  Value* BufferAddress(const Buffer& buffer) override;
  Value* EmitLoad(const Node& node) override;
  void EmitStore(const Node& node) override;
  Value* EmitCooperation(const Node& node) override;
  Value* EmitShortcut(const Node& node) override;
  void SkipMostPolls(llvm::BasicBlock* after) override;

  llvm::Align AlignOf(const Node& node, int lane) const;
  Value* EmitAtomic(const Node& node);

  std::vector<int> low_zeros_;
  Value* shared_ = nullptr;
};

Value* GpuFunction::BufferAddress(const Buffer& buffer) {
  if (buffer.kind == Buffer::Kind::kArgument) return function_->getArg(buffer.argument);
  if (buffer.kind == Buffer::Kind::kTable) return AddTable(buffer.contents, kGlobalSpace);
  if (shared_ == nullptr) {
    int64_t bytes = 1;
    for (const Buffer& each : kernel_.buffers) {
      if (each.kind == Buffer::Kind::kShared) bytes = std::max(bytes, each.offset + each.bytes);
    }
    llvm::Type* type = llvm::ArrayType::get(ir_.getInt8Ty(), CeilDiv(bytes, 16) * 16);
    // The module owns it. NVPTX's printer would remember an internal one into the next module.
    auto* memory = new llvm::GlobalVariable(
        module_, type, false, llvm::GlobalValue::ExternalLinkage, llvm::UndefValue::get(type),
        "block_memory", nullptr, llvm::GlobalValue::NotThreadLocal, kSharedSpace);
    memory->setAlignment(llvm::Align(16));
    shared_ = memory;
  }
  return ir_.CreateConstGEP1_64(ir_.getInt8Ty(), shared_, buffer.offset);
}

llvm::Align GpuFunction::AlignOf(const Node& node, int lane) const {
  const bool is_strided = node.op == Op::kLoad || node.op == Op::kStore;
  const int zeros = is_strided ? std::min(low_zeros_[node.operands[0]],
                                          std::countr_zero<uint64_t>(lane * node.immediate))
                               : 0;
  return llvm::Align(std::min(ByteWidth(node.type) << zeros, 16));
}

Value* GpuFunction::EmitLoad(const Node& node) {
  llvm::Type* type = TypeOf(node.type);
  Value* result = llvm::PoisonValue::get(TypeOf(node));
  Value* first = Address(node);
  for (int lane = 0; lane < node.lanes; ++lane) {
    Value* address = nullptr;
    if (node.op == Op::kLoadWithin) {
      Value* last = ir_.getInt64(kernel_.buffers[node.target].bytes / ByteWidth(node.type) - 1);
      Value* wanted = ir_.CreateAdd(Operand(node, 0), ir_.getInt64(lane * node.immediate));
      address = ir_.CreateGEP(type, buffers_[node.target],
                              ir_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, wanted, last));
    } else {
      address = LaneAddress(node, first, Operand(node, 1), lane);
    }
    Value* element = ir_.CreateAlignedLoad(type, address, AlignOf(node, lane));
    result = node.lanes == 1 ? element : ir_.CreateInsertElement(result, element, lane);
  }
  return result;
}

void GpuFunction::EmitStore(const Node& node) {
  Value* first = Address(node);
  Value* value = Operand(node, 1);
  for (int lane = 0; lane < node.lanes; ++lane) {
    ir_.CreateAlignedStore(node.lanes == 1 ? value : ir_.CreateExtractElement(value, lane),
                           LaneAddress(node, first, Operand(node, 2), lane), AlignOf(node, lane));
  }
}

Value* GpuFunction::EmitAtomic(const Node& node) {
  using enum llvm::AtomicRMWInst::BinOp;
  constexpr auto kRelaxed = llvm::AtomicOrdering::Monotonic;
  const llvm::SyncScope::ID scope = ir_.getContext().getOrInsertSyncScopeID("device");
  if (node.op == Op::kCompareSwap) {
    return ir_.CreateExtractValue(
        ir_.CreateAtomicCmpXchg(Address(node), Operand(node, 1), Operand(node, 2), AlignOf(node, 0),
                                kRelaxed, kRelaxed, scope),
        0);
  }
  const bool is_signed = IsSigned(node.type);
  // In the order of kernel::Atomic.
  const llvm::AtomicRMWInst::BinOp operations[] = {Xchg,
                                                   IsFloat(node.type) ? FAdd : Add,
                                                   And,
                                                   Or,
                                                   Xor,
                                                   is_signed ? Min : UMin,
                                                   is_signed ? Max : UMax};
  return ir_.CreateAtomicRMW(operations[node.immediate], Address(node), Operand(node, 1),
                             AlignOf(node, 0), kRelaxed, scope);
}

Value* GpuFunction::EmitCooperation(const Node& node) {
  namespace intrinsic = llvm::Intrinsic;
  switch (node.op) {
    case Op::kThread:
      return ir_.CreateIntrinsic(intrinsic::nvvm_read_ptx_sreg_tid_x, {});
    case Op::kTask:
      return ir_.CreateIntrinsic(intrinsic::nvvm_read_ptx_sreg_ctaid_x, {});
    case Op::kReadThread:  // It takes the low five bits of the thread's number.
      return ir_.CreateIntrinsic(
          intrinsic::nvvm_shfl_sync_idx_i32,
          {ir_.getInt32(~0U), Operand(node, 0), Operand(node, 1), ir_.getInt32(kWarp - 1)});
    case Op::kBarrier:  // This form lets some threads of a warp have left, as cancelled ones do.
      return ir_.CreateIntrinsic(intrinsic::nvvm_barrier_cta_sync_all, {ir_.getInt32(0)});
    default:
      return EmitAtomic(node);
  }
}

Value* GpuFunction::EmitShortcut(const Node& node) {
  namespace intrinsic = llvm::Intrinsic;
  Value* all = Operand(node, 0);
  if (node.op == Op::kMax || node.op == Op::kMin) {
    return ir_.CreateBinaryIntrinsic(node.op == Op::kMax ? intrinsic::maximum : intrinsic::minimum,
                                     all, Operand(node, 1));
  }
  // The second of a pair of bf16 is its low half, so a zero there leaves an f32.
  const auto apply = [&](Value* x) {
    if (node.op == Op::kReciprocal)
      return ir_.CreateIntrinsic(intrinsic::nvvm_rcp_approx_ftz_f, {x});
    return ir_.CreateIntrinsic(intrinsic::nvvm_ff2bf16x2_rn,
                               {x, llvm::ConstantFP::getZero(x->getType())});
  };
  if (node.lanes == 1) return ir_.CreateBitCast(apply(all), all->getType());
  for (int lane = 0; lane < node.lanes; ++lane) {
    Value* x = ir_.CreateExtractElement(all, lane);
    all = ir_.CreateInsertElement(all, ir_.CreateBitCast(apply(x), x->getType()), lane);
  }
  return all;
}

void GpuFunction::SkipMostPolls(llvm::BasicBlock* after) {
  llvm::BasicBlock& entry = function_->getEntryBlock();
  llvm::IRBuilder<> at_entry(&entry, entry.begin());
  Value* counter = at_entry.CreateAlloca(ir_.getInt32Ty());
  at_entry.CreateStore(ir_.getInt32(0), counter);

  Value* trips = ir_.CreateAdd(ir_.CreateLoad(ir_.getInt32Ty(), counter), ir_.getInt32(1));
  ir_.CreateStore(trips, counter);
  llvm::BasicBlock* poll = NewBlock();
  ir_.CreateCondBr(
      ir_.CreateIsNull(ir_.CreateAnd(
          trips, (kernel_.tasks == 1 ? kTripsPerPollOfOneBlock : kTripsPerPollOfMany) - 1)),
      poll, after);
  ir_.SetInsertPoint(poll);
}

void AddFunction(const kernel::Kernel& kernel, llvm::Module& module) {
  const std::vector<Parameter> parameters = ParametersOf(kernel);
  const std::vector<llvm::Type*> pointers(
      parameters.size(), llvm::PointerType::get(module.getContext(), kGlobalSpace));
  llvm::Function* function = GpuFunction(kernel, module).Build(pointers);
  function->setCallingConv(llvm::CallingConv::PTX_Kernel);
  function->addFnAttr("nvvm.reqntid", absl::StrCat(kThreads));
  for (unsigned i = 0; i < parameters.size(); ++i) {
    if (!parameters[i].is_exclusive) continue;
    function->addParamAttr(i, llvm::Attribute::NoAlias);
    if (!parameters[i].is_written) function->addParamAttr(i, llvm::Attribute::ReadOnly);
  }
}

absl::StatusOr<CompiledKernel> Finish(const kernel::Kernel& kernel, std::string_view ptx) {
  if (kernel.tasks > INT32_MAX) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "a kernel needs ", kernel.tasks, " blocks of threads, and a GPU takes ", INT32_MAX));
  }
  std::string text = "// buffers:";
  for (const Parameter& each : ParametersOf(kernel)) {
    absl::StrAppend(&text, each.is_written ? " w" : " r", each.bytes, each.is_exclusive ? "x" : "");
  }
  return CompiledKernel{
      .image = absl::StrCat(text, "\n", ptx), .tasks = kernel.tasks, .threads = kThreads};
}

}  // namespace

CodeGenerator GeneratorFor(int capability, bool assembles) {
  const auto finish = [=](const kernel::Kernel& kernel, std::string_view ptx) {
    absl::StatusOr<CompiledKernel> compiled = Finish(kernel, ptx);
    // If the library fails, the driver gets its turn, and says why.
    if (compiled.ok() && assembles) compiled->machine_code = Assemble(ptx, capability).value_or("");
    return compiled;
  };
  // PTX 8.1 is the first to allow more than 4 KiB of parameters, and 8.7 to know sm_120.
  return {{.triple = "nvptx64-nvidia-cuda",
           .processor = absl::StrCat("sm_", capability),
           .features = capability < 100 ? "+ptx81" : "+ptx87",
           .add_function = AddFunction},
          finish,
          assembles ? "assembled" : ""};
}

}  // namespace hlod::cuda
