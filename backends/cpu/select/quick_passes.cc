#include "backends/cpu/select/quick_passes.h"

#include "backends/cpu/select/select_function.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/IR/LegacyPassManager.h"

namespace hlod::cpu {
namespace {

// LLVM has no other handle on a target's passes than their names.
constexpr llvm::StringRef kLlvmSelector = "X86 DAG->DAG Instruction Selection";
constexpr llvm::StringRef kKeptPasses[] = {
    "Finalize ISel and expand pseudo-instructions",
    "Remove dead machine instructions",
    "Peephole Optimizations",
    "Process Implicit Definitions",
    "Live Variable Analysis",
    "Machine Natural Loop Construction",
    "Eliminate PHI nodes for register allocation",
    "Two-Address instruction pass",
    "Register Coalescer",
    "Greedy Register Allocator",
    "Virtual Register Rewriter",
    "Prologue/Epilogue Insertion & Frame Finalization",
    "Post-RA pseudo instruction expansion pass",
    "X86 pseudo instruction expansion pass",
    "Branch Probability Basic Block Placement",
    "X86 vzeroupper inserter",
    "Compressing EVEX instrs when possible",
    "X86 Assembly Printer",
    "Free MachineFunction",
};

using PassNames = llvm::SmallVector<llvm::StringRef, 0>;

class SelectorPass final : public llvm::MachineFunctionPass {
 public:
  explicit SelectorPass(const PassNames& missing)
      : MachineFunctionPass(identity), missing_(missing) {}

  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.addRequired<llvm::LoopInfoWrapperPass>();
    MachineFunctionPass::getAnalysisUsage(usage);
  }

  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    llvm::Function& source = function.getFunction();
    if (!select::SelectFunction(function, getAnalysis<llvm::LoopInfoWrapperPass>().getLoopInfo())) {
      source.addFnAttr(kDeclinedAttribute);
      select::MakeEmpty(function);
    } else if (source.hasFnAttribute(kVerifyAttribute)) {
      if (const std::string fault = FaultOf(function); !fault.empty()) {
        source.addFnAttr(kFaultAttribute, fault);
        select::MakeEmpty(function);
      }
    }
    return true;
  }

 private:
  std::string FaultOf(const llvm::MachineFunction& function) const {
    if (!missing_.empty()) return "LLVM has no pass named " + llvm::join(missing_, ", or ");
    std::string report;
    llvm::raw_string_ostream stream(report);
    if (function.verify(static_cast<llvm::Pass*>(nullptr), nullptr, &stream,
                        /*AbortOnError=*/false))
      return "";
    // The report starts with the whole function.
    return "the x86 selector wrote invalid code: " + report.substr(report.find("*** Bad"));
  }

  static inline char identity = 0;
  const PassNames& missing_;
};

class QuickPasses final : public llvm::legacy::PassManager {
 public:
  void add(llvm::Pass* pass) override {
    std::unique_ptr<llvm::Pass> owned(pass);
    llvm::erase(missing_, pass->getPassName());
    if (pass->getPassName() == kLlvmSelector) {
      PassManager::add(new SelectorPass(missing_));
    } else if (pass->getAsImmutablePass() != nullptr ||
               llvm::is_contained(kKeptPasses, pass->getPassName())) {
      PassManager::add(owned.release());
    }
  }

 private:
  PassNames missing_{std::begin(kKeptPasses), std::end(kKeptPasses)};  // A new LLVM may rename one.
};

}  // namespace

std::unique_ptr<llvm::legacy::PassManager> NewQuickPasses() {
  return std::make_unique<QuickPasses>();
}

}  // namespace hlod::cpu
