#include "backends/cpu/codegen/machine_code.h"

#include <iterator>
#include <memory>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/synchronization/mutex.h"
#include "backends/cpu/codegen/link.h"
#include "backends/llvm/lower_kernel.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Pass.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Scalar.h"

namespace hlod::cpu {
namespace {

// A context keeps every constant that it has seen, so a generator is not used for ever.
constexpr int kKernelsPerGenerator = 4096;

const llvm::Target* InitializeLlvm() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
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
  std::string error;
  return llvm::TargetRegistry::lookupTarget(llvm::Triple("x86_64-unknown-linux-gnu"), error);
}

// A target machine with its passes set up, which takes longer than compiling a small kernel.
class Generator {
 public:
  Generator(Isa isa, llvm::CodeGenFileType output) : isa_(isa) {
    static const llvm::Target* const kTarget = InitializeLlvm();
    constexpr const char* kProcessors[] = {"x86-64", "x86-64-v3", "x86-64-v4"};
    machine_.reset(kTarget->createTargetMachine(
        llvm::Triple("x86_64-unknown-linux-gnu"), kProcessors[static_cast<int>(isa)], "", {},
        llvm::Reloc::PIC_, llvm::CodeModel::Small, llvm::CodeGenOptLevel::Less));
    context_.setDiscardValueNames(true);
    passes_.add(llvm::createSROAPass());
    machine_->addPassesToEmitFile(passes_, stream_, nullptr, output);
  }

  Isa isa() const { return isa_; }
  bool is_spent() const { return kernels_ >= kKernelsPerGenerator; }

  // The result is valid until the next call.
  std::string_view Run(const kernel::Kernel& kernel, std::string* llvm_ir = nullptr) {
    llvm::Module module("kernel", context_);
    module.setTargetTriple(machine_->getTargetTriple());
    module.setDataLayout(machine_->createDataLayout());
    llvm::Function* function = LowerKernel(kernel, module);
    function->addFnAttr("no-jump-tables", "true");
    function->addFnAttr("tune-cpu", "generic");
    if (isa_ == Isa::kAvx512) function->addFnAttr("prefer-vector-width", "512");
    if (llvm_ir != nullptr) llvm::raw_string_ostream(*llvm_ir) << module;
    output_.clear();
    passes_.run(module);
    ++kernels_;
    return {output_.data(), output_.size()};
  }

 private:
  Isa isa_;
  int kernels_ = 0;
  llvm::LLVMContext context_;
  std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::SmallVector<char, 0> output_;
  llvm::raw_svector_ostream stream_{output_};
  llvm::legacy::PassManager passes_;
};

class GeneratorPool {
 public:
  std::unique_ptr<Generator> Take(Isa isa) {
    {
      const absl::MutexLock lock(mutex_);
      auto& idle = idle_[static_cast<int>(isa)];
      if (!idle.empty()) {
        std::unique_ptr<Generator> generator = std::move(idle.back());
        idle.pop_back();
        return generator;
      }
    }
    return std::make_unique<Generator>(isa, llvm::CodeGenFileType::ObjectFile);
  }

  void Return(std::unique_ptr<Generator> generator) {
    if (generator->is_spent()) return;
    const absl::MutexLock lock(mutex_);
    idle_[static_cast<int>(generator->isa())].push_back(std::move(generator));
  }

 private:
  absl::Mutex mutex_;
  std::vector<std::unique_ptr<Generator>> idle_[3];
};

}  // namespace

kernel::Traits TraitsOf(Isa isa) {
  if (isa == Isa::kBaseline) return {.vector_bytes = 16};
  return {.vector_bytes = isa == Isa::kAvx512 ? 64 : 32,
          .has_fma = true,
          .has_rounding = true,
          .has_masked_loads = true,
          .has_f16_casts = true};
}

absl::StatusOr<std::string> GenerateImage(const kernel::Kernel& kernel, Isa isa) {
  static absl::NoDestructor<GeneratorPool> pool;
  std::unique_ptr<Generator> generator = pool->Take(isa);
  absl::StatusOr<std::string> image = LinkImage(generator->Run(kernel));
  pool->Return(std::move(generator));
  return image;
}

Listing GenerateListing(const kernel::Kernel& kernel, Isa isa) {
  Listing listing;
  Generator generator(isa, llvm::CodeGenFileType::AssemblyFile);
  listing.assembly = generator.Run(kernel, &listing.llvm_ir);
  return listing;
}

}  // namespace hlod::cpu
