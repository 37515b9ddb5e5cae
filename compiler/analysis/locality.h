// Which part of an operand each part of a result reads. An array's "parts" are equal runs of its
// elements in row-major order. Tiling and the reuse of an operand's buffer both rest on this.

#ifndef HLOD_COMPILER_ANALYSIS_LOCALITY_H_
#define HLOD_COMPILER_ANALYSIS_LOCALITY_H_

#include <cstdint>
#include <vector>

#include "compiler/hlo/module.h"

namespace hlod {

struct Locality {
  // For any n that divides this, part i of n of every result can be computed on its own.
  int64_t parts = 1;

  // For each operand: if n also divides this, that reads only part i of n of the operand.
  std::vector<int64_t> operand_parts;
};

// Of a fusion or a dot. Any other instruction has one part.
Locality LocalityOf(const Instruction& instruction);

// Whether a result leaf may be written over an operand that `instruction` is the last to read.
bool CanShareBuffer(const Instruction& instruction, int64_t operand, int64_t result_leaf);

// What a reshape or a get-tuple-element stands for: the instruction that fills the buffer.
const Instruction* ProducerOf(const Instruction* value);

}  // namespace hlod

#endif  // HLOD_COMPILER_ANALYSIS_LOCALITY_H_
