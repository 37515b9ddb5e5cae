#include "backends/interpreter/interpreter_backend.h"

#include <array>

#include "compiler/hlo/text/parser.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace hlod::interpreter {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

CompiledProgram CompileSwap() {
  return Compile(ParseModule(R"(
    HloModule secret_module, buffer_donor={(0, {1})}
    ENTRY secret_entry {
      secret_pair = (s32[], f32[2]) parameter(0)
      count = s32[] get-tuple-element(secret_pair), index=0
      x = f32[2] get-tuple-element(secret_pair), index=1
      reversed = f32[2] reverse(x), dimensions={0}, metadata={op_name="secret_op"}
      ROOT swapped = (f32[2], s32[]) tuple(reversed, count)
    })")
                     .value(),
                 {})
      .value();
}

TEST(InterpreterBackendTest, RunsInADonatedBuffer) {
  const CompiledProgram compiled = CompileSwap();
  EXPECT_THAT(compiled.aliases, ElementsAre(Donation{0, 1, 0}));

  std::array<float, 2> x = {1, 2};
  const int32_t count = 7;
  int32_t result = 0;
  ASSERT_TRUE(Load(compiled.program).value()->Run({&count, &x}, {&x, &result}, {}).ok());
  EXPECT_THAT(x, ElementsAre(2, 1));
  EXPECT_EQ(result, 7);
}

TEST(InterpreterBackendTest, KeepsNoName) {
  EXPECT_THAT(CompileSwap().program, Not(HasSubstr("secret")));
}

}  // namespace
}  // namespace hlod::interpreter
