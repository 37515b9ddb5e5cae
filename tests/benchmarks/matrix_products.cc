// Prints the GFLOP/s of the runtime's own f32 product and of OpenBLAS's, on one thread.

#include <algorithm>
#include <cstdint>
#include <iostream>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "backends/cpu/runtime/lapack/openblas.h"
#include "backends/cpu/runtime/pages.h"
#include "backends/cpu/runtime/routines/gemm.h"

namespace hlod::cpu {
namespace {

double BestRate(double operations, absl::FunctionRef<void()> multiply) {
  absl::Duration best = absl::InfiniteDuration();
  for (const absl::Time end = absl::Now() + absl::Seconds(1); absl::Now() < end;) {
    const absl::Time start = absl::Now();
    multiply();
    best = std::min(best, absl::Now() - start);
  }
  return operations / absl::ToDoubleNanoseconds(best);
}

void Compare(int64_t rows, int64_t columns, int64_t depth) {
  const Pages memory =
      Pages::Allocate(4 * (rows * depth + depth * columns + rows * columns)).value();
  auto* a = reinterpret_cast<float*>(memory.data());
  float* b = a + rows * depth;
  float* c = b + depth * columns;
  std::fill(a, c, 1.0F);
  // With its rows on two axes, no product is handed to OpenBLAS.
  const Axis a_rows[] = {{1, 0}, {rows, depth}};
  const Axis a_depth[] = {{depth, 1}};
  const Gemm gemm = {0, rows, columns, depth, a, a_rows, a_depth, b, columns, 1, c, columns};
  const auto operations = static_cast<double>(2 * rows * columns * depth);
  const double own = BestRate(operations, [&] { GemmFor(ElementType::kF32, HostIsa())(gemm); });
  const lapack::Fortran<float> sgemm("gemm");
  const double library = BestRate(operations, [&] {
    const auto n = static_cast<int>(columns);
    const auto k = static_cast<int>(depth);
    sgemm('N', 'N', n, static_cast<int>(rows), k, 1.0F, b, n, a, k, 0.0F, c, n);
  });
  std::cout << absl::StrFormat("| %d, %d, %d | %.0f | %.0f |\n", rows, columns, depth, own,
                               library);
}

}  // namespace
}  // namespace hlod::cpu

int main() {
  std::cout << "| Rows, columns, depth | Own | OpenBLAS |\n| --- | --- | --- |\n";
  hlod::cpu::Compare(16, 256, 96);
  hlod::cpu::Compare(64, 512, 128);
  hlod::cpu::Compare(128, 512, 784);
  hlod::cpu::Compare(1024, 1024, 1024);
  hlod::cpu::Compare(2048, 2048, 512);
}
