#ifndef HLOD_COMPILER_HLO_TEXT_PRINTER_H_
#define HLOD_COMPILER_HLO_TEXT_PRINTER_H_

#include <string>

#include "compiler/hlo/module.h"

namespace hlod {

// HLO text that ParseModule reads back, and that XLA reads too unless it holds one of hlod's own
// operations. Names that are empty, repeated or not identifiers are replaced.
std::string ToText(const Module& module);

// One computation, without those that it calls.
std::string ToText(const Computation& computation);

}  // namespace hlod

#endif  // HLOD_COMPILER_HLO_TEXT_PRINTER_H_
