#ifndef HLOD_COMPILER_HLO_SYNTAX_FINGERPRINT_H_
#define HLOD_COMPILER_HLO_SYNTAX_FINGERPRINT_H_

#include <string>
#include <string_view>

#include "compiler/hlo/module.h"

namespace hlod {

// The 32 bytes of a SHA-256 over all that decides a module's results and donations. Names and
// metadata are left out, and so are layouts except where a bitcast gives them meaning. Modules with
// the same fingerprint have their instructions at the same positions in InstructionNames().
std::string Fingerprint(const Module& module);

// The same for a computation and those that it reaches. It does not matter whether two calls share
// a callee or each has an equal one.
std::string Fingerprint(const Computation& computation);

std::string Fingerprint(std::string_view bytes);

}  // namespace hlod

#endif  // HLOD_COMPILER_HLO_SYNTAX_FINGERPRINT_H_
