// From the kernel IR to code, through LLVM. All of this is thread-safe.

#ifndef HLOD_BACKENDS_LLVM_CODE_GENERATOR_H_
#define HLOD_BACKENDS_LLVM_CODE_GENERATOR_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "compiler/kernel/ir.h"

namespace llvm {
class Module;
namespace legacy {
class PassManager;
}  // namespace legacy
}  // namespace llvm

namespace hlod {

struct LlvmTarget {
  std::string triple;
  std::string processor;  // It tells one target from another.
  std::string features;
  std::function<void(const kernel::Kernel&, llvm::Module&)> add_function;

  // If set, makes a pass manager that keeps a quicker part of the passes that it is given. It is
  // tried first, and leaves a function to all of them by giving it kDeclinedAttribute.
  std::unique_ptr<llvm::legacy::PassManager> (*new_quick_passes)() = nullptr;
};

// How the generator and the quick passes talk. A function with kVerifyAttribute is checked, and
// gets kFaultAttribute, whose value tells the fault, if something is wrong.
inline constexpr char kDeclinedAttribute[] = "hlod-declined";
inline constexpr char kVerifyAttribute[] = "hlod-verify";
inline constexpr char kFaultAttribute[] = "hlod-fault";

struct GeneratedCode {
  std::string bytes;  // An object file, or PTX.
  bool took_quick_passes = false;
};

// With `verify`, returns INTERNAL if LLVM's verifiers reject the IR or the selected instructions.
absl::StatusOr<GeneratedCode> GenerateCode(const kernel::Kernel& kernel, const LlvmTarget& target,
                                           bool verify);

struct Listing {
  std::string llvm_ir;
  std::string assembly;
};
Listing GenerateListing(const kernel::Kernel& kernel, const LlvmTarget& target);

}  // namespace hlod

#endif  // HLOD_BACKENDS_LLVM_CODE_GENERATOR_H_
