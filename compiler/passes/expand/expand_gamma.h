#ifndef HLOD_COMPILER_PASSES_EXPAND_EXPAND_GAMMA_H_
#define HLOD_COMPILER_PASSES_EXPAND_EXPAND_GAMMA_H_

#include "compiler/rewrite/formula.h"

namespace hlod {

// log |gamma(x)| and its derivative, for floats of up to 32 bits. They are worked out in f64, which
// keeps them accurate near their zeros too.
Term NarrowLogGamma(Term x);
Term NarrowDigamma(Term x);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_EXPAND_EXPAND_GAMMA_H_
