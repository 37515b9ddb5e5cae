// hlod's own copy of OpenBLAS, which is loaded when a program first needs it. It has another name
// than the copy that NumPy may have loaded, and so its own settings. It starts no work on threads
// of its own: its large BLAS calls are shared out on hlod's pool (parallel_blas.h).

#ifndef HLOD_BACKENDS_CPU_RUNTIME_LAPACK_OPENBLAS_H_
#define HLOD_BACKENDS_CPU_RUNTIME_LAPACK_OPENBLAS_H_

#include <complex>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include "absl/status/status.h"

namespace hlod::cpu::lapack {

absl::Status LoadOpenBlas();

// The address of a function that the loaded library has, such as "dgemm_".
void* SymbolNamed(std::string_view name);

template <typename T>
using RealOf = decltype(std::real(T()));

template <typename T>
inline constexpr bool kIsComplex = !std::is_floating_point_v<T>;

// What starts the names of the routines for that type.
template <typename T>
inline constexpr char kLetter = "sdcz"[(kIsComplex<T> ? 2 : 0) + (sizeof(RealOf<T>) == 8 ? 1 : 0)];

// A routine of BLAS or LAPACK for the type T. It requires LoadOpenBlas.
template <typename T>
class Fortran {
 public:
  // Without the type's letter. Some have another name for complex numbers.
  explicit Fortran(std::string_view real_name, std::string_view complex_name = "")
      : address_(SymbolNamed(
            kLetter<T> +
            std::string(kIsComplex<T> && !complex_name.empty() ? complex_name : real_name) + "_")) {
  }

  // Pointers are passed on. Fortran takes an int, a char or a number by its address, and the length
  // of each char after all else. No routine has more than four.
  template <typename... Arguments>
  void operator()(Arguments... arguments) const {
    static_assert((... && !std::is_same_v<Arguments, int64_t>), "LAPACK counts in 32 bits");
    using Function = void (*)(Address<Arguments>..., size_t, size_t, size_t, size_t);
    reinterpret_cast<Function>(address_)(AddressOf(arguments)..., 1, 1, 1, 1);
  }

 private:
  template <typename>
  using Address = const void*;

  template <typename Argument>
  static const void* AddressOf(const Argument& argument) {
    if constexpr (std::is_pointer_v<Argument> || std::is_null_pointer_v<Argument>) {
      return argument;
    } else {
      return &argument;
    }
  }

  void* address_;
};

}  // namespace hlod::cpu::lapack

#endif  // HLOD_BACKENDS_CPU_RUNTIME_LAPACK_OPENBLAS_H_
