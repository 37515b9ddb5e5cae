// A matrix product packs its right operand before it multiplies. Where that operand is the same for
// the next tile or the next iteration of a loop, each thread keeps the packed copy in the run's
// scratch memory.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_KEPT_OPERANDS_H_
#define HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_KEPT_OPERANDS_H_

#include <array>
#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "backends/cpu/runtime/isa.h"
#include "protos/program.pb.h"

namespace hlod::cpu {

// Where one product keeps its operands, within each thread's memory.
struct KeptSlots {
  int64_t first = 0;  // The number of the first slot.
  int64_t count = 0;  // Matrix i of a batch takes slot i % count.
  int64_t offset = 0;
  int64_t bytes = 0;  // Of each.
};

// What a slot holds: the number of an execution of a loop or a tiled fusion, and the address and
// the number of the columns. It is all zero when a run starts.
using KeptLabel = std::array<int64_t, 3>;

// Gives the products of a program their slots. Those in different outermost steps share memory.
class KeptOperands {
 public:
  KeptOperands(const wire::Program& program, Isa isa, int threads);

  int64_t bytes() const { return bytes_; }  // For each thread.
  int64_t slot_count() const { return slot_count_; }
  KeptSlots SlotsOf(const wire::LibraryCall& call) const;

 private:
  void AddStep(const wire::Step& step, int64_t tiles);
  void AddProduct(const wire::Step& step, int64_t tiles);

  const wire::Program& program_;
  Isa isa_;
  int threads_;
  absl::flat_hash_map<const wire::LibraryCall*, KeptSlots> slots_;
  int64_t bytes_ = 0;
  int64_t slot_count_ = 0;

  // Within the present outermost step.
  int64_t used_bytes_ = 0;
  int64_t used_slots_ = 0;
};

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_KEPT_OPERANDS_H_
