#ifndef HLOD_COMPILER_INTERPRETER_SCALAR_FUNCTION_H_
#define HLOD_COMPILER_INTERPRETER_SCALAR_FUNCTION_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "compiler/base/cancellation.h"
#include "compiler/hlo/element.h"
#include "compiler/hlo/module.h"

namespace hlod::interpreter {

// A computation from scalars to a scalar or a tuple of scalars, prepared to be called many times:
// a reducer, a comparator or a mapped function. If it has only elementwise operations on scalars,
// a call allocates nothing; any other goes through Interpret.
class ScalarFunction {
 public:
  ScalarFunction(const Computation& computation, const CancelFlag* cancel);

  // Arguments keep their values between calls.
  ElementBits& argument(int64_t number) { return values_[parameters_[number]->id]; }

  absl::Status Call();
  absl::Span<const ElementBits> results() const { return results_; }

 private:
  bool Prepare();
  absl::Status CallInterpreter();

  const Computation& computation_;
  const CancelFlag* cancel_;
  std::vector<Instruction*> parameters_;
  std::vector<ElementBits> values_;  // By Instruction::id.
  std::vector<ElementBits> results_;
  std::vector<const Instruction*> steps_;
  bool is_elementwise_;
};

}  // namespace hlod::interpreter

#endif  // HLOD_COMPILER_INTERPRETER_SCALAR_FUNCTION_H_
