#include "compiler/analysis/library_calls.h"

namespace hlod {

bool IsLibraryConvolution(const Instruction& convolution) { return false; }

}  // namespace hlod
