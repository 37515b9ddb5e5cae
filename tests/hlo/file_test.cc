// Runs each case of the .hlo files on the interpreter, each instruction set and the GPU simulator.

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "compiler/testing/module_testing.h"
#include "gtest/gtest.h"
#include "tests/fuzz/round_trip.h"
#include "tests/harness/mismatch.h"
#include "tests/harness/targets.h"
#include "tests/hlo/file_cases.h"

namespace hlod {

static void PrintTo(const FileCase& each, std::ostream* out) { *out << each.name; }

namespace {

using FileTest = testing::TestWithParam<FileCase>;

TEST_P(FileTest, GivesItsResults) {
  const FileCase& test = GetParam();
  const Module module = Parse(test.module);
  EXPECT_EQ(CheckRoundTrips(module), absl::OkStatus());
  std::vector<Literal> arguments;
  for (const std::string& text : test.arguments) arguments.push_back(ParseLiteral(text));

  std::vector<std::string> targets = CompiledTargets();
  targets.emplace_back(kInterpreterTarget);
  for (const std::string& target : targets) {
    for (const bool donate : {true, false}) {
      if (!donate && module.donations().empty()) continue;
      SCOPED_TRACE(target + (donate ? "" : ", keeping the arguments"));
      const std::vector<Literal> results =
          ValueOf(CompileAndRun(module, target, arguments, {.donate = donate}));
      ASSERT_EQ(results.size(), test.results.size());
      for (size_t i = 0; i < results.size(); ++i) {
        EXPECT_EQ(Mismatch(results[i], ParseLiteral(test.results[i]), test.tolerance, /*floor=*/1),
                  std::nullopt)
            << "result " << i;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Files, FileTest, testing::ValuesIn(ReadFileCases()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace hlod
