// Arrays widened to uint64_t, double or complex<double>, for operations that round only once.

#ifndef HLOD_COMPILER_INTERPRETER_WIDE_ARRAY_H_
#define HLOD_COMPILER_INTERPRETER_WIDE_ARRAY_H_

#include <cstdint>
#include <type_traits>
#include <vector>

#include "compiler/hlo/literal.h"
#include "compiler/interpreter/complex_math.h"

namespace hlod::interpreter {

inline uint64_t Times(uint64_t a, uint64_t b) { return a * b; }
inline double Times(double a, double b) { return a * b; }

template <typename Wide>
std::vector<Wide> Widen(const Literal& array) {
  std::vector<Wide> values(array.shape().element_count());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if constexpr (std::is_same_v<Wide, uint64_t>) values[i] = array.GetInt(i);
    if constexpr (std::is_same_v<Wide, double>) values[i] = array.GetDouble(i);
    if constexpr (std::is_same_v<Wide, Complex>) values[i] = array.GetComplex(i);
  }
  return values;
}

template <typename Wide>
Literal Narrow(const std::vector<Wide>& values, const Shape& shape) {
  Literal array(shape);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if constexpr (std::is_same_v<Wide, uint64_t>) {
      array.SetInt(i, static_cast<int64_t>(values[i]));
    } else {
      array.SetComplex(i, values[i]);
    }
  }
  return array;
}

}  // namespace hlod::interpreter

#endif  // HLOD_COMPILER_INTERPRETER_WIDE_ARRAY_H_
