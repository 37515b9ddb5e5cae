#include "compiler/testing/module_testing.h"

#include <algorithm>
#include <ostream>

#include "absl/strings/str_cat.h"
#include "backends/cpu/target/description.h"
#include "compiler/hlo/text/parser.h"
#include "compiler/hlo/text/printer.h"
#include "compiler/hlo/verify/verifier.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/testing/pattern.h"
#include "gtest/gtest.h"

namespace hlod {
namespace {

Literal SmallNumbers(const Shape& shape, uint32_t& state) {
  if (shape.is_tuple()) {
    std::vector<Literal> elements;
    for (const Shape& element : shape.elements()) elements.push_back(SmallNumbers(element, state));
    return Literal::Tuple(std::move(elements));
  }
  Literal literal(shape);
  for (int64_t i = 0; shape.is_array() && i < shape.element_count(); ++i) {
    state = state * 1664525 + 1013904223;
    literal.SetInt(i, shape.type() == ElementType::kPred ? state >> 31 : (state >> 29) + 1);
  }
  return literal;
}

absl::StatusOr<std::string> Result(const Module& module, uint32_t seed) {
  std::vector<Literal> arguments;
  for (const Instruction* parameter : module.entry()->Parameters()) {
    arguments.push_back(SmallNumbers(parameter->shape, seed));
  }
  const absl::StatusOr<Literal> value = Interpret(*module.entry(), arguments);
  if (!value.ok()) return value.status();
  return value->ToString();
}

void RunAndVerify(PassFunction pass, Module& module, const PassTuning& tuning) {
  ValueOf(pass(module, TestTarget(tuning)));
  if (const absl::Status status = Verify(module); !status.ok()) {
    throw std::runtime_error(absl::StrCat(status.message(), "\n", ToText(module)));
  }
}

MATCHER_P(HasPattern, pattern, pattern) {
  *result_listener << "which is " << StructureOf(*arg);
  return HasStructure(*arg, pattern);
}

}  // namespace

TargetDescription TestTarget(const PassTuning& tuning) {
  return cpu::Describe(cpu::kAvx2Isa, {.passes = tuning});
}

Module Parse(std::string_view text) { return ValueOf(ParseModule(text)); }

Literal ParseLiteral(std::string_view text) {
  const size_t end = text.find("] ") + 1;
  return RootOf(Parse(absl::StrCat("ENTRY e { ROOT c = ", text.substr(0, end), " constant(",
                                   text.substr(end + 1), ") }")))
      ->literal();
}

Module After(std::initializer_list<PassFunction> passes, std::string_view text,
             const PassTuning& tuning) {
  Module module = Parse(text);
  const Module original = module.Clone();
  for (const PassFunction pass : passes) {
    RunAndVerify(pass, module, tuning);
    for (const uint32_t seed : {1U, 2000U, 3000000000U}) {
      EXPECT_EQ(ValueOf(Result(module, seed)), ValueOf(Result(original, seed))) << ToText(module);
    }
  }
  return module;
}

Module AfterUninterpreted(std::initializer_list<PassFunction> passes, std::string_view text) {
  Module module = Parse(text);
  EXPECT_FALSE(Result(module, 1).ok()) << "the interpreter runs this module, so use After";
  for (const PassFunction pass : passes) RunAndVerify(pass, module, {});
  return module;
}

bool Changes(PassFunction pass, std::string_view text) {
  Module module = Parse(text);
  const std::string before = ToText(module);
  const bool changed = ValueOf(pass(module, TestTarget()));
  EXPECT_EQ(changed, ToText(module) != before) << ToText(module);
  return changed;
}

std::vector<const Instruction*> FindAll(const Module& module, Opcode opcode) {
  std::vector<const Instruction*> found;
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* each : computation->instructions()) {
      if (each->opcode == opcode) found.push_back(each);
    }
  }
  return found;
}

const Instruction* Only(const Module& module, Opcode opcode) {
  const std::vector<const Instruction*> found = FindAll(module, opcode);
  if (found.size() == 1) return found[0];
  throw std::runtime_error(
      absl::StrCat(found.size(), " instructions are ", NameOf(opcode), ":\n", ToText(module)));
}

int64_t Count(const Module& module, Opcode opcode) { return std::ssize(FindAll(module, opcode)); }

int64_t Count(const Computation& computation, Opcode opcode) {
  return std::ranges::count(computation.instructions(), opcode, &Instruction::opcode);
}

const Instruction* Named(const Module& module, std::string_view name) {
  for (const Computation* computation : module.PostOrder()) {
    const auto found = std::ranges::find(computation->instructions(), name, &Instruction::name);
    if (found != computation->instructions().end()) return *found;
  }
  throw std::runtime_error(absl::StrCat("nothing is named ", name, ":\n", ToText(module)));
}

testing::Matcher<const Instruction*> Is(std::string pattern) {
  return HasPattern(std::move(pattern));
}

testing::Matcher<const absl::Status&> IsError(absl::StatusCode code, std::string message_part) {
  return testing::AllOf(
      testing::Property(&absl::Status::code, code),
      testing::Property(&absl::Status::message, testing::HasSubstr(message_part)));
}

}  // namespace hlod
