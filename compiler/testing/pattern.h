#ifndef HLOD_COMPILER_TESTING_PATTERN_H_
#define HLOD_COMPILER_TESTING_PATTERN_H_

#include <string>
#include <string_view>

#include "compiler/hlo/module.h"

namespace hlod {

// Whether an instruction and its operands have the structure of `pattern`:
//
//   _                        anything
//   add                      an add of anything
//   add(_, negate)           an add whose second operand is a negate
//   parameter(1)             that parameter
//   constant(2.5)            a constant that prints so
//   get-tuple-element(_, 3)  that element
bool HasStructure(const Instruction& instruction, std::string_view pattern);

// The instruction as a pattern, down to some depth.
std::string StructureOf(const Instruction& instruction, int depth = 6);

}  // namespace hlod

#endif  // HLOD_COMPILER_TESTING_PATTERN_H_
