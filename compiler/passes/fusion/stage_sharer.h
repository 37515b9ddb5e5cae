#ifndef HLOD_COMPILER_PASSES_FUSION_STAGE_SHARER_H_
#define HLOD_COMPILER_PASSES_FUSION_STAGE_SHARER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "compiler/hlo/module.h"
#include "compiler/target/pass_tuning.h"

namespace hlod {

// The steps of an unrolled loop give fusions that differ only in a few constants, or in where they
// slice an array. This passes those in as operands, so that one kernel serves them all.
class StageSharer {
 public:
  explicit StageSharer(const PassTuning::Fusion& tuning);
  ~StageSharer();

  // Takes a loop fusion that is its computation's only caller. It is best called as each is made:
  // a computation that repeats another is emptied at once, and the next one reuses its memory.
  void Add(Instruction& fusion);

  void Finish(Module& module) &&;

 private:
  class Group;

  const PassTuning::Fusion& tuning_;
  absl::flat_hash_map<std::pair<size_t, int64_t>, std::unique_ptr<Group>> groups_;
};

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_FUSION_STAGE_SHARER_H_
