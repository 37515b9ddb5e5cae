#ifndef HLOD_COMPILER_ANALYSIS_TRANSPOSITION_H_
#define HLOD_COMPILER_ANALYSIS_TRANSPOSITION_H_

#include <cstdint>
#include <optional>

#include "compiler/hlo/module.h"

namespace hlod {

// A transpose that takes its operand's last dimension elsewhere, so that it reads or writes across
// cache lines. Its axes are those of the result, merged where they stay neighbours, and without
// those of size 1.
struct Transposition {
  // The axis along which the operand is contiguous. It is never the last.
  int64_t contiguous_axis() const;

  Dims sizes;
  Dims operand_strides;  // In elements.
};

// Nothing for any other instruction.
std::optional<Transposition> AsTransposition(const Instruction& instruction);

// Of a loop fusion that does nothing else but reshape, and whose two axes that trade places are
// long enough for the runtime's squares of 32 bytes a side.
std::optional<Transposition> AsLibraryTransposition(const Instruction& fusion);

}  // namespace hlod

#endif  // HLOD_COMPILER_ANALYSIS_TRANSPOSITION_H_
