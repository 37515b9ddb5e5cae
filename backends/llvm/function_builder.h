#ifndef HLOD_BACKENDS_LLVM_FUNCTION_BUILDER_H_
#define HLOD_BACKENDS_LLVM_FUNCTION_BUILDER_H_

#include <string>
#include <vector>

#include "compiler/kernel/ir.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

namespace hlod {

// Lowers a kernel's arithmetic and control flow to LLVM's IR. Each target says how memory is
// reached. Variables become stack slots, for SROA to turn into registers.
class FunctionBuilder {
 public:
  FunctionBuilder(const kernel::Kernel& kernel, llvm::Module& module)
      : kernel_(kernel), module_(module), ir_(module.getContext()), values_(kernel.nodes.size()) {}
  virtual ~FunctionBuilder() = default;

  // Adds the function void kernel(pointers..., i64 begin, i64 end).
  llvm::Function* Build(llvm::ArrayRef<llvm::Type*> pointers);

 protected:
  virtual llvm::Value* BufferAddress(const kernel::Buffer& buffer) = 0;
  virtual llvm::Value* EmitLoad(const kernel::Node& node) = 0;
  virtual void EmitStore(const kernel::Node& node) = 0;

  // The operations of a GPU's threads, and those of Traits::has_f32_shortcuts.
  virtual llvm::Value* EmitCooperation(const kernel::Node& node) { return nullptr; }
  virtual llvm::Value* EmitShortcut(const kernel::Node& node) { return nullptr; }

  // May branch to `after`, where reading the cancel flag is slow.
  virtual void SkipMostPolls(llvm::BasicBlock* after) {}

  llvm::Type* TypeOf(kernel::Type type, int lanes = 1);
  llvm::Type* TypeOf(const kernel::Node& node) { return TypeOf(node.type, node.lanes); }
  llvm::BasicBlock* NewBlock() { return llvm::BasicBlock::Create(ir_.getContext(), "", function_); }
  llvm::Value* Operand(const kernel::Node& node, int position);
  llvm::Value* AddTable(const std::string& bytes, unsigned address_space);

  llvm::Value* Address(const kernel::Node& node) {
    return ir_.CreateGEP(TypeOf(node.type), buffers_[node.target], Operand(node, 0));
  }
  llvm::Value* Step(const kernel::Node& node, llvm::Value* address, int64_t elements) {
    return elements == 0 ? address : ir_.CreateConstGEP1_64(TypeOf(node.type), address, elements);
  }
  llvm::Value* LaneAddress(const kernel::Node& node, llvm::Value* address, llvm::Value* offsets,
                           int lane);

  const kernel::Kernel& kernel_;
  llvm::Module& module_;
  llvm::IRBuilder<> ir_;
  llvm::Function* function_ = nullptr;
  std::vector<llvm::Value*> buffers_;

 private:
  llvm::Value* Resized(llvm::Value* vector, int lanes);
  void EmitBlock(int32_t block);
  void EmitControl(const kernel::Node& node);
  llvm::Value* EmitArithmetic(const kernel::Node& node);
  llvm::Value* EmitComparison(const kernel::Node& node);
  llvm::Value* EmitCast(const kernel::Node& node);

  llvm::BasicBlock* loop_exit_ = nullptr;
  std::vector<llvm::Value*> values_;
  std::vector<llvm::Value*> variables_;
};

}  // namespace hlod

#endif  // HLOD_BACKENDS_LLVM_FUNCTION_BUILDER_H_
