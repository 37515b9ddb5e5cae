// What tests on HLO text share. A step that fails throws, which fails the test and ends it.

#ifndef HLOD_COMPILER_TESTING_MODULE_TESTING_H_
#define HLOD_COMPILER_TESTING_MODULE_TESTING_H_

#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/target_description.h"
#include "gmock/gmock.h"

namespace hlod {

template <typename T>
T ValueOf(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

// A CPU with AVX2, whatever this machine is.
TargetDescription TestTarget(const PassTuning& tuning = {});

Module Parse(std::string_view text);

// From a shape and a value: "f32[2] {1, 2}".
Literal ParseLiteral(std::string_view text);

// Runs the passes on `text`, and expects that after each the module is valid, and that the
// interpreter gives the same bits for some small whole numbers.
Module After(std::initializer_list<PassFunction> passes, std::string_view text,
             const PassTuning& tuning = {});

// The same for a module that the interpreter cannot run, which it expects: no results are compared.
Module AfterUninterpreted(std::initializer_list<PassFunction> passes, std::string_view text);

// Whether the pass says that it changes `text`. Expects that it tells the truth.
bool Changes(PassFunction pass, std::string_view text);

// Those with the opcode, callees first.
std::vector<const Instruction*> FindAll(const Module& module, Opcode opcode);
const Instruction* Only(const Module& module, Opcode opcode);
int64_t Count(const Module& module, Opcode opcode);
int64_t Count(const Computation& computation, Opcode opcode);
const Instruction* Named(const Module& module, std::string_view name);

inline const Instruction* RootOf(const Module& module) { return module.entry()->root(); }

// See pattern.h.
testing::Matcher<const Instruction*> Is(std::string pattern);

testing::Matcher<const absl::Status&> IsError(absl::StatusCode code, std::string message_part);

}  // namespace hlod

#endif  // HLOD_COMPILER_TESTING_MODULE_TESTING_H_
