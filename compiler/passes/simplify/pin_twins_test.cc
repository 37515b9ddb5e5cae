#include "compiler/passes/simplify/pin_twins.h"

#include <string>

#include "absl/strings/substitute.h"
#include "compiler/passes/simplify/contract_multiply_adds.h"
#include "compiler/passes/simplify/simplify.h"
#include "compiler/testing/module_testing.h"

namespace hlod {
namespace {

using enum Opcode;

// The condition computes x * x + x and sums it. The body gets `x`, and must define `next`.
std::string LoopWithBody(std::string_view body) {
  return absl::Substitute(R"(
    sum { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }
    test {
      x = f32[16] parameter(0)
      square = f32[16] multiply(x, x)
      tested = f32[16] add(square, x)
      zero = f32[] constant(0)
      total = f32[] reduce(tested, zero), dimensions={0}, to_apply=sum
      ROOT goes_on = pred[] compare(total, zero), direction=LT
    }
    body { x = f32[16] parameter(0) zero = f32[] constant(0) $0 }
    ENTRY main { x = f32[16] parameter(0) ROOT last = f32[16] while(x), condition=test, body=body })",
                          body);
}

TEST(PinTwins, ContractsBothCopiesOfATest) {
  const Module module = After({PinTwins}, LoopWithBody(R"(
    p = f32[16] multiply(x, x) again = f32[16] add(p, x)
    twin = f32[] reduce(again, zero), dimensions={0}, to_apply=sum
    ROOT next = f32[16] broadcast(twin), dimensions={})"));
  EXPECT_EQ(Count(module, kMultiplyAdd), 2);
  EXPECT_TRUE(Named(module, "total")->pinned);
  EXPECT_TRUE(Named(module, "twin")->pinned);
}

TEST(PinTwins, ContractsNeitherIfOneProductIsSeenRounded) {
  const Module module = After({PinTwins, ContractMultiplyAdds}, LoopWithBody(R"(
    p = f32[16] multiply(x, x) again = f32[16] add(p, x) ROOT next = f32[16] maximum(p, again))"));
  EXPECT_EQ(Count(module, kMultiplyAdd), 0);
  EXPECT_FALSE(Named(module, "total")->pinned);
}

TEST(PinTwins, LeavesTheValuesThatOnlyShareALoopsState) {
  EXPECT_FALSE(Changes(PinTwins, LoopWithBody(R"(
    y = f32[16] sine(x) p = f32[16] multiply(y, x) ROOT next = f32[16] add(p, x))")));
}

TEST(PinTwins, KeepsAConstantFromFoldingOtherwiseThanItsTwinRuns) {
  const Module module = After({PinTwins, Simplify}, R"(ENTRY main {
    c = f32[] constant(0.3)
    hidden = f32[] opt-barrier(c)
    a = f32[] tanh(c)
    b = f32[] tanh(hidden)
    ROOT same = pred[] compare(a, b), direction=EQ
  })");
  EXPECT_EQ(Count(module, kTanh), 2);
}

TEST(PinTwins, TakesDifferentArgumentsForDifferentValues) {
  EXPECT_FALSE(Changes(PinTwins, R"(ENTRY main {
    x = f32[] parameter(0)
    y = f32[] parameter(1)
    hidden = f32[] opt-barrier(y)
    a = f32[] tanh(x)
    b = f32[] tanh(hidden)
    ROOT same = pred[] compare(a, b), direction=EQ
  })"));
}

}  // namespace
}  // namespace hlod
