// What all routines on batches of matrices share: checking a client's call, and running one
// function on each member of the batch.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_LAPACK_BATCH_H_
#define HLOD_BACKENDS_CPU_RUNTIME_LAPACK_BATCH_H_

#include <algorithm>
#include <array>
#include <complex>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/cpu/runtime/lapack/openblas.h"
#include "backends/cpu/runtime/lapack/parallel_blas.h"
#include "backends/cpu/runtime/routines/table.h"
#include "backends/program/runtime/ffi_attributes.h"

namespace hlod::cpu::lapack {

inline constexpr int kNotFinite = -4;  // As `info`.

// The arrays that a routine takes or gives, as in "T:mn i:k i:". Each is a type and the sizes of
// one member of the batch. T is the routine's type, R its real type, C its complex type, and i is
// s32. A letter is the same size wherever it stands, k is min(m, n), and p is n - 1. Matrices are
// column-major.
struct Signature {
  std::string_view operands;
  std::string results;
  std::string_view in_place;  // The operand that each of the first results starts as, by digit.
};

// A client's call, which a routine reads to make its plan. The first fault is kept, and what is
// read after it is harmless.
class Call {
 public:
  Call(const wire::LibraryCall& call, ElementType type, Isa isa = {});

  // These come first.
  char Letter(std::string_view name, std::string_view choices);
  int Integer(std::string_view name);

  void Expect(Signature signature);

  int Size(char letter) const { return sizes_[letter - 'a']; }
  bool IsUnused(int result) const;
  void Require(bool holds, std::string_view rule);

  ElementType type() const { return type_; }
  Isa isa() const { return isa_; }
  const absl::Status& status() const { return status_; }
  const Signature& signature() const { return signature_; }
  int64_t batch() const { return Product(batch_sizes_); }

 private:
  bool Matches(std::string_view pattern, const wire::Array& array);
  bool Bind(char letter, int64_t size);

  const wire::LibraryCall& call_;
  ElementType type_;
  Isa isa_;
  FfiAttribute attributes_;
  Signature signature_;
  Dims batch_sizes_;
  std::array<int, 26> sizes_ = {};
  std::array<bool, 26> is_bound_ = {};
  absl::Status status_;
};

// One member of a batch, and memory to work in that lasts from member to member.
class Member {
 public:
  template <typename T>
  T* operand(int number) const {
    return reinterpret_cast<T*>(arrays_[number]);
  }

  // It holds its operand if it is in place, and zeros otherwise.
  template <typename T>
  T* result(int number) const {
    return reinterpret_cast<T*>(arrays_[first_result_ + number]);
  }

  // Each call for a member gives other memory.
  template <typename T>
  T* Scratch(int64_t count) {
    return reinterpret_cast<T*>(ScratchBytes(count * int64_t{sizeof(T)}));
  }

  // Calls `routine(work, size)`. The first time, that is preceded by LAPACK's query of the size.
  template <typename T>
  void WithWork(auto routine) {
    if (work_size_ == 0) {
      T size = 0;
      routine(&size, -1);
      work_size_ = SizeFromQuery(std::real(size));
    }
    routine(Scratch<T>(work_size_), work_size_);
  }

  // With Plan::group, it stands for that many members, whose arrays follow each other.
  int count() const { return count_; }

  bool IsCancelled() const { return cancel_->load(std::memory_order_relaxed); }

 private:
  friend class BatchStep;

  char* ScratchBytes(int64_t bytes);
  static int SizeFromQuery(double size);

  std::array<char*, 10> arrays_ = {};
  int first_result_ = 0;
  int count_ = 1;
  const CancelFlag* cancel_ = nullptr;
  std::vector<std::vector<std::complex<double>>> scratch_;
  size_t scratch_taken_ = 0;
  int work_size_ = 0;
};

struct Plan {
  std::function<void(Member&)> run;  // Not called if the first operand is empty.
  double cycles = 0;                 // For one member.
  bool needs_library = true;
  int group = 1;  // The most members that `run` takes at once.
};

using Planner = Plan (*)(Call& call);

// `planners` are for f32, f64, c64 and c128. An empty name is that of the real types.
void AddRoutines(std::string_view real_name, std::string_view complex_name,
                 const std::array<Planner, 4>& planners, CpuRoutines& table);

// One routine for all four types, which it tells by its first operand.
void AddUntypedRoutine(std::string_view name, const std::array<Planner, 4>& planners,
                       CpuRoutines& table);

#define HLOD_FOR_EACH_TYPE(planner) \
  {planner<float>, planner<double>, planner<std::complex<float>>, planner<std::complex<double>>}

// The time of a decomposition of that size, where each of its m * n * min(m, n) steps takes
// `weight`.
inline double CyclesOf(int m, int n, double weight) {
  constexpr double kCyclesPerElement = 40;
  return (weight * std::min(m, n) + kCyclesPerElement * weight) * m * n;
}

}  // namespace hlod::cpu::lapack

#endif  // HLOD_BACKENDS_CPU_RUNTIME_LAPACK_BATCH_H_
