// The operations that a runtime's library carries out, where a kernel could too.

#ifndef HLOD_COMPILER_ANALYSIS_LIBRARY_CALLS_H_
#define HLOD_COMPILER_ANALYSIS_LIBRARY_CALLS_H_

#include "compiler/hlo/module.h"

namespace hlod {

bool IsLibraryConvolution(const Instruction& convolution);

}  // namespace hlod

#endif  // HLOD_COMPILER_ANALYSIS_LIBRARY_CALLS_H_
