// A custom call finds its routine in the table, and gets the layouts and aliases that it asks for.

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backends/cpu/runtime/routines/table.h"
#include "compiler/hlo/syntax/fingerprint.h"
#include "compiler/hlo/text/parser.h"
#include "compiler/hlo/text/printer.h"
#include "compiler/hlo/wire/export.h"
#include "compiler/hlo/wire/import.h"
#include "compiler/testing/module_testing.h"
#include "gtest/gtest.h"
#include "tests/harness/targets.h"

namespace hlod {
namespace {

using testing::ElementsAre;

absl::Status TakesIntegers(const wire::LibraryCall& call) {
  const bool fits = call.operands_size() > 0 && call.results_size() == 1 &&
                    ShapeOf(call.operands(0)) == ShapeOf(call.results(0)) &&
                    ShapeOf(call.results(0)).type() == ElementType::kS32;
  return fits ? absl::OkStatus() : absl::InvalidArgumentError("takes and gives s32");
}

// The running sum in the order of memory. With an alias, it reads the result and not the operand.
cpu::LoadedStep LoadRunningSum(const wire::LibraryCall& call, const cpu::CallContext& context) {
  return cpu::Step{[count = ShapeOf(call.results(0)).element_count(), to = context.pointers.back(),
                    from = call.aliases().empty() ? context.pointers[0] : context.pointers.back()](
                       const cpu::Frame& frame) {
    const auto* terms = reinterpret_cast<const int32_t*>(frame.Resolve(from));
    auto* sums = reinterpret_cast<int32_t*>(frame.Resolve(to));
    for (int64_t i = 0; i < count; ++i) sums[i] = terms[i] + (i > 0 ? sums[i - 1] : 0);
    return absl::OkStatus();
  }};
}

std::string Entry(std::string_view lines) {
  return absl::StrCat("ENTRY main { x = s32[2,3] parameter(0)\n", lines, "}");
}

std::string Call(std::string_view result, std::string_view operands, std::string_view attributes) {
  return absl::StrCat(result, " custom-call(", operands, "), custom_call_target=\"running_sum\", ",
                      attributes, "\n");
}

absl::StatusOr<std::vector<Literal>> RunOn(std::string_view target, std::string_view lines) {
  cpu::Routines().Add({"running_sum", LoadRunningSum, TakesIntegers});
  return CompileAndRun(Parse(Entry(lines)), target,
                       {ParseLiteral("s32[2,3] {{1, 2, 3}, {4, 5, 6}}")});
}

// The other targets bring the arrays to the CPU's routine.
std::vector<Literal> ResultsOf(std::string_view lines) {
  std::vector<Literal> results = ValueOf(RunOn("baseline", lines));
  for (const char* target : {"cuda-sim", "interpreter"})
    EXPECT_EQ(ValueOf(RunOn(target, lines)), results) << target;
  return results;
}

Literal Matrix(std::string_view rows) { return ParseLiteral(absl::StrCat("s32[2,3] ", rows)); }

constexpr std::string_view kByColumns = "operand_layout_constraints={s32[2,3]{0,1}}";
constexpr std::string_view kInPlace = "output_to_operand_aliasing={{}: (0, {})}";

TEST(CustomCall, GetsAndGivesItsLayouts) {
  EXPECT_THAT(ResultsOf(Call("y = s32[2,3]{0,1}", "x", kByColumns)),
              ElementsAre(Matrix("{{1, 7, 15}, {5, 12, 21}}")));
  EXPECT_THAT(ResultsOf(Call("y = s32[2,3]{1,0}", "x", kByColumns)),
              ElementsAre(Matrix("{{1, 5, 7}, {12, 15, 21}}")));
}

TEST(CustomCall, IsRowMajorWithoutConstraints) {
  EXPECT_THAT(ResultsOf(Call("y = s32[2,3]{0,1}", "x", "backend_config=\"\"")),
              ElementsAre(Matrix("{{1, 3, 6}, {10, 15, 21}}")));
}

// The harness also checks that the argument is left as it was.
TEST(CustomCall, WritesInPlaceWithoutHarmingOtherReaders) {
  const Literal sums = Matrix("{{1, 3, 6}, {10, 15, 21}}");
  EXPECT_THAT(ResultsOf(Call("y = s32[2,3]", "x", kInPlace)), ElementsAre(sums));
  EXPECT_THAT(ResultsOf(absl::StrCat("n = s32[2,3] abs(x)\n", Call("y = s32[2,3]", "n", kInPlace),
                                     "z = s32[2,3] subtract(y, n)")),
              ElementsAre(Matrix("{{0, 1, 3}, {6, 10, 15}}")));
  EXPECT_THAT(ResultsOf(absl::StrCat(
                  "n = s32[2,3] negate(x)\n t = (s32[2,3], s32[2,3]) tuple(n, x)\n",
                  Call("y = (s32[2,3])", "n, t", "output_to_operand_aliasing={{0}: (1, {1})}"))),
              ElementsAre(sums));
}

TEST(CustomCall, KeepsBothThroughTextAndWireAndInItsKey) {
  const Module module =
      Parse(Entry(Call("y = s32[2,3]{0,1}", "x", absl::StrCat(kByColumns, ", ", kInPlace))));
  const std::string key = Fingerprint(module);
  EXPECT_EQ(Fingerprint(Parse(ToText(module))), key);
  EXPECT_EQ(Fingerprint(ValueOf(ImportModule(ExportModule(module)))), key);
  EXPECT_NE(Fingerprint(Parse(Entry(Call("y = s32[2,3]{0,1}", "x", kByColumns)))), key);
  EXPECT_NE(Fingerprint(Parse(
                Entry(Call("y = s32[2,3]{1,0}", "x", absl::StrCat(kByColumns, ", ", kInPlace))))),
            key);
}

TEST(CustomCall, RefusesAliasesAndConstraintsThatDoNotFit) {
  for (const char* attribute :
       {"output_to_operand_aliasing={{}: (1, {})}", "output_to_operand_aliasing={{0}: (0, {})}",
        "output_to_operand_aliasing={{}: (0, {}), {}: (0, {})}", "operand_layout_constraints={}",
        "operand_layout_constraints={s32[3,2]{0,1}}"}) {
    EXPECT_EQ(ParseModule(Entry(Call("y = s32[2,3]", "x", attribute))).status().code(),
              absl::StatusCode::kInvalidArgument)
        << attribute;
  }
}

TEST(CustomCall, NamesWhatItsRoutineOrTargetRefuses) {
  EXPECT_THAT(RunOn("baseline", Call("y = f32[2,3]", "x", kByColumns)).status(),
              IsError(absl::StatusCode::kInvalidArgument,
                      "y: the custom call running_sum takes and gives s32"));
  EXPECT_THAT(
      RunOn("cuda-sim", R"(y = s32[2,3] custom-call(x), custom_call_target="unheard_of")").status(),
      IsError(absl::StatusCode::kUnimplemented, "unheard_of is not supported on the cuda"));
}

// Their attributes are trusted, so a client could otherwise make them leave their buffers.
TEST(CustomCall, CannotNameTheCompilersOwnRoutines) {
  EXPECT_THAT(
      RunOn("baseline", R"(y = s32[2,3] custom-call(x), custom_call_target="hlod.sort")").status(),
      IsError(absl::StatusCode::kUnimplemented, "hlod.sort"));
}

}  // namespace
}  // namespace hlod
