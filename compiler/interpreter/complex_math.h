#ifndef HLOD_COMPILER_INTERPRETER_COMPLEX_MATH_H_
#define HLOD_COMPILER_INTERPRETER_COMPLEX_MATH_H_

#include <complex>

#include "compiler/hlo/opcode.h"

namespace hlod::interpreter {

using Complex = std::complex<double>;

// The textbook product. Unlike operator*, it does not turn NaN parts back into infinities.
inline Complex Times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// An arithmetic operation or a function, with the branch cuts and special values of C's Annex G.
Complex ApplyToComplex(Opcode opcode, Complex a, Complex b, Complex c);

}  // namespace hlod::interpreter

#endif  // HLOD_COMPILER_INTERPRETER_COMPLEX_MATH_H_
