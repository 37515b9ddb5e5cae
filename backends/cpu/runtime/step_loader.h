#ifndef HLOD_BACKENDS_CPU_RUNTIME_STEP_LOADER_H_
#define HLOD_BACKENDS_CPU_RUNTIME_STEP_LOADER_H_

#include "backends/cpu/runtime/frame.h"
#include "backends/cpu/runtime/routines/table.h"
#include "backends/program/runtime/loaded_program.h"

namespace hlod::cpu {

// Makes a program's kernel calls, copies, library calls and tiles.
class CpuStepLoader final : public StepLoader<const Frame> {
 public:
  // `code` holds the program's kernels, ready to run. `context` is what all library calls share.
  CpuStepLoader(const wire::Program& program, const char* code, CallContext context)
      : program_(program), code_(code), context_(std::move(context)) {}

  StepFunction LoadLaunch(const wire::Launch& launch, Pointers pointers) override;
  StepFunction LoadCopy(const wire::Copy& copy, Pointer from, Pointer to) override;
  LoadedStep LoadLibraryCall(const wire::LibraryCall& call, Pointers pointers) override;
  LoadedStep LoadTiles(const wire::Tiles& tiles, const StepSequence<const Frame>& body) override;

 private:
  KernelFunction KernelNumbered(int32_t number) const;

  const wire::Program& program_;
  const char* code_;
  CallContext context_;
};

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_STEP_LOADER_H_
