#ifndef HLOD_BACKENDS_PROGRAM_CODEGEN_CUSTOM_CALL_H_
#define HLOD_BACKENDS_PROGRAM_CODEGEN_CUSTOM_CALL_H_

#include "compiler/hlo/module.h"
#include "protos/program.pb.h"

namespace hlod {

void DescribeArray(const Shape& leaf, wire::Array& array);

// Of a call whose arrays have been laid out.
void DescribeCustomCall(const Instruction& instruction, wire::LibraryCall& call);

}  // namespace hlod

#endif  // HLOD_BACKENDS_PROGRAM_CODEGEN_CUSTOM_CALL_H_
