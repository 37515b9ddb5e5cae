#include "tests/random/check.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/hlo/verifier.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/passes/eliminate_dead_code.h"
#include "compiler/rewrite/rewrite.h"
#include "tests/harness/mismatch.h"
#include "tests/harness/targets.h"

namespace hlod {
namespace {

constexpr double kCloseTolerance = 1e-4;

Case CopyOf(const Case& test) { return {test.module.Clone(), test.arguments}; }

// Removes dead code, and the parameters that are then unused.
void Tidy(Case& test) {
  EliminateDeadCode(test.module).IgnoreError();
  Computation& entry = *test.module.entry();
  std::vector<bool> used(entry.size());
  for (const Instruction* each : entry.instructions()) {
    for (const Instruction* operand : each->operands) used[operand->id] = true;
  }
  std::vector<Instruction*> kept;
  std::vector<Literal> arguments;
  std::vector<int64_t> numbers(test.arguments.size(), -1);
  for (Instruction* each : entry.instructions()) {
    if (each->opcode == Opcode::kParameter) {
      if (!used[each->id]) continue;
      arguments.push_back(test.arguments[each->number]);
      each->number = numbers[each->number] = std::ssize(arguments) - 1;
    }
    kept.push_back(each);
  }
  Reorder(entry, kept);
  test.arguments = std::move(arguments);
  for (Donation& each : test.module.mutable_donations()) each.parameter = numbers[each.parameter];
  std::erase_if(test.module.mutable_donations(), [](const Donation& d) { return d.parameter < 0; });
}

Case WithoutResult(const Case& original, int64_t leaf) {
  Case test = CopyOf(original);
  Computation& entry = *test.module.entry();
  Instruction::List results = entry.root()->operands;
  results.erase(results.begin() + leaf);
  entry.set_root(Builder(entry).Tuple(results));
  std::erase_if(test.module.mutable_donations(), [&](auto& d) { return d.result_leaf == leaf; });
  for (Donation& each : test.module.mutable_donations())
    each.result_leaf -= each.result_leaf > leaf;
  return test;
}

Case WithOnlyResult(const Case& original, int64_t id) {
  Case test = CopyOf(original);
  Computation& entry = *test.module.entry();
  entry.set_root(Builder(entry).Tuple({entry.instructions()[id]}));
  test.module.mutable_donations().clear();
  return test;
}

Case WithParameterFor(const Case& original, int64_t id) {
  Case test = CopyOf(original);
  const Case cut = WithOnlyResult(original, id);
  test.arguments.push_back(Interpret(*cut.module.entry(), cut.arguments)->elements()[0]);
  Rewrite(*test.module.entry(), [&](Instruction& each, Rewriter& b) {
    return each.id == id ? b.Parameter(std::ssize(test.arguments) - 1, each.shape) : nullptr;
  });
  return test;
}

}  // namespace

std::optional<Fault> FindFault(const Case& test, absl::Span<const std::string> targets,
                               bool donate) {
  if (const absl::Status status = Verify(test.module); !status.ok()) {
    return Fault{"", status.ToString()};
  }
  const absl::StatusOr<Literal> wanted = Interpret(*test.module.entry(), test.arguments);
  if (!wanted.ok()) return Fault{"", wanted.status().ToString()};
  for (const std::string& target : targets) {
    const auto actual = CompileAndRun(test.module, target, test.arguments, donate);
    if (!actual.ok()) return Fault{target, actual.status().ToString()};
    for (int64_t i = 0; i < std::ssize(*actual); ++i) {
      const bool is_close = test.module.entry()->root()->operand(i)->name == kCloseName;
      if (auto text =
              Mismatch((*actual)[i], wanted->elements()[i], is_close ? kCloseTolerance : 0)) {
        return Fault{target, absl::StrCat("result ", i, ": ", *text)};
      }
    }
  }
  return std::nullopt;
}

Case Shrink(Case test, const std::string& target, bool donate) {
  auto accept = [&](Case smaller) {
    Tidy(smaller);
    const bool fails = FindFault(smaller, {target}, donate).has_value();
    if (fails) test = std::move(smaller);
    return fails;
  };
  auto entry = [&]() -> const Computation& { return *test.module.entry(); };
  for (int64_t id = 0; id < entry().size(); ++id) {
    if (entry().instructions()[id]->name == kExactName && accept(WithOnlyResult(test, id))) break;
  }
  for (int64_t leaf = entry().root()->operand_count() - 1; leaf >= 0; --leaf) {
    if (entry().root()->operand_count() > 1) accept(WithoutResult(test, leaf));
  }
  // Counted from the end, where a change moves nothing.
  for (int64_t back = 2; back <= entry().size(); ++back) {
    const Instruction& each = *entry().instructions()[entry().size() - back];
    if (each.shape.is_array() && !each.operands.empty()) accept(WithParameterFor(test, each.id));
  }
  for (int64_t i = std::ssize(test.module.donations()) - 1; i >= 0; --i) {
    Case smaller = CopyOf(test);
    auto& donations = smaller.module.mutable_donations();
    if (i >= std::ssize(donations)) continue;
    donations.erase(donations.begin() + i);
    accept(std::move(smaller));
  }
  return test;
}

}  // namespace hlod
