// CHLO's special functions as formulas. Each takes f32 or f64 arrays of one shape.

#ifndef HLOD_COMPILER_STABLEHLO_TRANSLATE_SPECIAL_FUNCTIONS_H_
#define HLOD_COMPILER_STABLEHLO_TRANSLATE_SPECIAL_FUNCTIONS_H_

#include "compiler/rewrite/formula.h"

namespace hlod::stablehlo {

Term Erfc(Term x);
Term ErfInverse(Term x);
Term LogGamma(Term x);
Term Digamma(Term x);
Term Zeta(Term s, Term q);  // Hurwitz's.
Term Polygamma(Term n, Term x);
Term BesselI1e(Term x);

Term NextAfter(Term x, Term target);  // Of any floats.

}  // namespace hlod::stablehlo

#endif  // HLOD_COMPILER_STABLEHLO_TRANSLATE_SPECIAL_FUNCTIONS_H_
