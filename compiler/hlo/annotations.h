#ifndef HLOD_COMPILER_HLO_ANNOTATIONS_H_
#define HLOD_COMPILER_HLO_ANNOTATIONS_H_

#include "compiler/hlo/module.h"

namespace hlod {

// Whether `instruction` is a custom call that only says how its operands are sharded or placed. On
// one device its value is its operand, or the tuple of its operands where the shapes say so.
bool IsAnnotation(const Instruction& instruction);

}  // namespace hlod

#endif  // HLOD_COMPILER_HLO_ANNOTATIONS_H_
