// Kernel calls, copies and control flow.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_BASIC_STEPS_H_
#define HLOD_BACKENDS_CPU_RUNTIME_BASIC_STEPS_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "backends/cpu/runtime/step.h"
#include "protos/cpu_program.pb.h"

namespace hlod::cpu {

class Sequence {
 public:
  // `profile_entry` is where the step's time is added up, or -1 if its own steps account for it.
  void Add(std::unique_ptr<Step> step, int64_t profile_entry) {
    steps_.push_back({std::move(step), profile_entry});
  }

  absl::Status Run(const Frame& frame) const;

 private:
  struct Entry {
    std::unique_ptr<Step> step;
    int64_t profile_entry;
  };
  std::vector<Entry> steps_;
};

LoadedStep LoadKernelCall(const wire::KernelCall& call, StepContext context);
LoadedStep LoadCopy(const wire::Copy& copy, const StepContext& context);

LoadedStep LoadFeed(const wire::Feed& feed, bool inwards, const StepContext& context);
LoadedStep LoadCountDraws(const StepContext& context);

// The sequences must outlive the step.
LoadedStep LoadLoop(const Sequence& condition, const Sequence& body, const StepContext& context);
LoadedStep LoadBranch(bool on_pred, std::vector<const Sequence*> branches,
                      const StepContext& context);
LoadedStep LoadTiles(const wire::Tiles& tiles, const Sequence& body, int64_t tile_bytes);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_BASIC_STEPS_H_
