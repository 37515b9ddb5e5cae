#include "backends/llvm/code_generator.h"

#include <iterator>
#include <memory>
#include <utility>
#include <vector>

#include "absl/base/call_once.h"
#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Pass.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Scalar.h"
#include "llvm/Transforms/Scalar/Scalarizer.h"

namespace hlod {
namespace {

// A context keeps every constant that it has seen, so a generator is not used for ever.
constexpr int kKernelsPerGenerator = 4096;

void InitializeLlvm() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  // Kernels arrive vectorised, hoisted and without common subexpressions, so the passes that look
  // for those cost time and find nothing.
  const char* const flags[] = {
      "hlod",
      "-disable-lsr",
      "-disable-cgp",
      "-enable-misched=false",
      "-disable-constant-hoisting",
      "-disable-partial-libcall-inlining",
      "-disable-mergeicmps",
      "-disable-machine-cse",
      "-disable-machine-sink",
      "-disable-postra-machine-sink",
      "-disable-postra-machine-licm",
      "-disable-tail-duplicate",
      "-disable-early-taildup",
      "-disable-early-ifcvt",
      "-disable-copyprop",
      "-disable-post-ra",
      "-disable-ssc",
      "-enable-shrink-wrap=false",
      "-x86-machine-combiner=false",
      "-x86-cmov-converter=false",
      "-disable-x86-lea-opt",
      "-x86-disable-avoid-SFB",
      "-lower-interleaved-accesses=false",
  };
  llvm::cl::ParseCommandLineOptions(static_cast<int>(std::size(flags)), flags);
}

// The optimiser leaves in a loop what is free to compute within a fusion, such as the clamps of an
// index. In a loop of scalar steps that is most of the work.
void HoistInvariantIntegers(llvm::Function& function) {
  const llvm::LoopInfo loops((llvm::DominatorTree(function)));
  for (llvm::BasicBlock& block : function) {
    const llvm::Loop* loop = loops.getLoopFor(&block);
    if (loop == nullptr) continue;
    for (llvm::Instruction& each : llvm::make_early_inc_range(block)) {
      bool changed = false;
      if (each.getType()->isIntegerTy() && loop->hasLoopInvariantOperands(&each))
        loop->makeLoopInvariant(&each, changed);
    }
  }
}

// A target machine with its passes set up, which takes longer than compiling a small kernel.
class Generator {
 public:
  Generator(const LlvmTarget& target, bool writes_text) {
    static absl::once_flag once;
    absl::call_once(once, InitializeLlvm);
    const llvm::Triple triple(target.triple);
    std::string error;
    machine_.reset(llvm::TargetRegistry::lookupTarget(triple, error)
                       ->createTargetMachine(triple, target.processor, target.features, {},
                                             llvm::Reloc::PIC_, llvm::CodeModel::Small,
                                             llvm::CodeGenOptLevel::Less));
    context_.setDiscardValueNames(true);
    promotion_.add(llvm::createSROAPass());
    sharing_.add(llvm::createEarlyCSEPass());
    // A GPU's thread has vectors only for its loads and stores.
    if (triple.isNVPTX()) passes_.add(llvm::createScalarizerPass());
    const auto file_type = writes_text || triple.isNVPTX() ? llvm::CodeGenFileType::AssemblyFile
                                                           : llvm::CodeGenFileType::ObjectFile;
    machine_->addPassesToEmitFile(passes_, stream_, nullptr, file_type);
    if (target.new_quick_passes == nullptr) return;
    quick_passes_ = target.new_quick_passes();
    machine_->addPassesToEmitFile(*quick_passes_, stream_, nullptr, file_type);
  }

  bool is_spent() const { return kernels_ >= kKernelsPerGenerator; }

  absl::StatusOr<GeneratedCode> Run(const kernel::Kernel& kernel, const LlvmTarget& target,
                                    bool verify, std::string* llvm_ir = nullptr) {
    llvm::Module module("kernel", context_);
    module.setTargetTriple(machine_->getTargetTriple());
    module.setDataLayout(machine_->createDataLayout());
    target.add_function(kernel, module);
    llvm::Function& function = *module.begin();
    if (verify) {
      std::string fault;
      if (llvm::raw_string_ostream stream(fault); llvm::verifyFunction(function, &stream))
        return absl::InternalError(absl::StrCat("a kernel's LLVM IR is invalid: ", fault));
      function.addFnAttr(kVerifyAttribute);
    }
    promotion_.run(module);
    // Steps that passed their values through local memory now show what they have in common. On a
    // GPU that is left to ptxas, which knows how many registers it has.
    if (!module.getTargetTriple().isNVPTX() &&
        std::ranges::count(kernel.buffers, kernel::Buffer::Kind::kLocal, &kernel::Buffer::kind) >
            0) {
      sharing_.run(module);
      HoistInvariantIntegers(function);
    }
    output_.clear();
    if (quick_passes_ != nullptr) quick_passes_->run(module);
    if (llvm_ir != nullptr) llvm::raw_string_ostream(*llvm_ir) << module;
    if (const llvm::Attribute fault = function.getFnAttribute(kFaultAttribute); fault.isValid())
      return absl::InternalError(fault.getValueAsString().str());
    const bool was_quick = quick_passes_ != nullptr && !function.hasFnAttribute(kDeclinedAttribute);
    if (!was_quick) {
      output_.clear();
      passes_.run(module);
    }
    ++kernels_;
    return GeneratedCode{{output_.data(), output_.size()}, was_quick};
  }

 private:
  int kernels_ = 0;
  llvm::LLVMContext context_;
  std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::SmallVector<char, 0> output_;
  llvm::raw_svector_ostream stream_{output_};
  llvm::legacy::PassManager promotion_;
  llvm::legacy::PassManager sharing_;
  llvm::legacy::PassManager passes_;
  std::unique_ptr<llvm::legacy::PassManager> quick_passes_;
};

class GeneratorPool {
 public:
  std::unique_ptr<Generator> Take(const LlvmTarget& target) {
    {
      const absl::MutexLock lock(mutex_);
      auto& idle = idle_[KindOf(target)];
      if (!idle.empty()) {
        std::unique_ptr<Generator> generator = std::move(idle.back());
        idle.pop_back();
        return generator;
      }
    }
    return std::make_unique<Generator>(target, false);
  }

  void Return(const LlvmTarget& target, std::unique_ptr<Generator> generator) {
    if (generator->is_spent()) return;
    const absl::MutexLock lock(mutex_);
    idle_[KindOf(target)].push_back(std::move(generator));
  }

 private:
  using Kind = std::pair<std::string, bool>;
  static Kind KindOf(const LlvmTarget& target) {
    return {target.processor, target.new_quick_passes != nullptr};
  }

  absl::Mutex mutex_;
  absl::flat_hash_map<Kind, std::vector<std::unique_ptr<Generator>>> idle_;
};

}  // namespace

absl::StatusOr<GeneratedCode> GenerateCode(const kernel::Kernel& kernel, const LlvmTarget& target,
                                           bool verify) {
  static absl::NoDestructor<GeneratorPool> pool;
  std::unique_ptr<Generator> generator = pool->Take(target);
  absl::StatusOr<GeneratedCode> code = generator->Run(kernel, target, verify);
  pool->Return(target, std::move(generator));
  return code;
}

Listing GenerateListing(const kernel::Kernel& kernel, const LlvmTarget& target) {
  Listing listing;
  listing.assembly = Generator(target, true).Run(kernel, target, false, &listing.llvm_ir)->bytes;
  return listing;
}

}  // namespace hlod
