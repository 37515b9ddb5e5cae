#include "backends/llvm/kernel_set.h"

#include <array>
#include <atomic>
#include <map>
#include <string>
#include <utility>

#include "backends/cpu/codegen/machine_code.h"
#include "backends/cpu/runtime/frame.h"
#include "backends/cpu/runtime/pages.h"
#include "backends/cpu/target/description.h"
#include "compiler/kernel/operators.h"
#include "compiler/testing/module_testing.h"
#include "gtest/gtest.h"

namespace hlod {
namespace {

using kernel::Type;
using kernel::Value;
using testing::HasSubstr;

class KernelSetTest : public testing::Test {
 protected:
  // x[i] *= factor, for each task i.
  kernel::Kernel Scaling(int factor) const {
    kernel::Builder builder(target_.features);
    const kernel::BufferId x = builder.Argument(0, 16);
    builder.For(builder.Begin(), builder.End(), 4,
                [&](Value i) { builder.Store(x, i, 0, builder.Load(Type::kS32, x, i) * factor); });
    return std::move(builder).Finish(4);
  }

  int64_t CompiledCount(const TargetDescription& target, const CompileOptions& options,
                        int factor) {
    KernelSet kernels(target, generator_, options);
    kernels.Add(Scaling(factor));
    return ValueOf(kernels.Compile());
  }

  std::array<int32_t, 4> Run(kernel::Kernel kernel, int64_t begin, int64_t end, char cancel = 0) {
    KernelSet kernels(target_, generator_, options_);
    kernels.Add(std::move(kernel));
    ValueOf(kernels.Compile());
    const cpu::Pages code = ValueOf(cpu::Pages::ForCode(kernels[0].image));
    std::array<int32_t, 4> x = {1, 2, 3, 4};
    char* const pointers[] = {reinterpret_cast<char*>(x.data()), &cancel};
    reinterpret_cast<cpu::KernelFunction>(code.data())(pointers, begin, end);
    return x;
  }

  const TargetDescription target_ = cpu::Describe(cpu::HostIsa());
  const CodeGenerator generator_ = cpu::GeneratorFor(cpu::HostIsa());
  const CompileOptions options_ = {.use_cache = false, .verify_passes = true};
};

TEST_F(KernelSetTest, AKernelDoesTheTasksThatItIsGiven) {
  EXPECT_THAT(Run(Scaling(10), 1, 3), testing::ElementsAre(1, 20, 30, 4));
}

// Counts the Collatz steps from `begin` to 1.
TEST_F(KernelSetTest, LowersLoopsBranchesVariablesAndPolls) {
  kernel::Builder b(target_.features);
  const kernel::BufferId x = b.Argument(0, 16);
  b.set_cancel_flag(b.Argument(1, 1));
  const kernel::Variable n = b.NewVariable(b.Begin());
  const kernel::Variable steps = b.NewVariable(b.Bits(Type::kS32, 0));
  b.Loop(100, [&] {
    b.ReturnIfCancelled();
    const Value now = b.Get(n);
    b.BreakUnless(now > 1);
    b.Set(n, now / 2);
    b.If((now & 1) > 0, 0.5, [&] { b.Set(n, now * 3 + 1); });
    b.Set(steps, b.Get(steps) + 1);
  });
  b.Store(x, b.Bits(Type::kS64, 0), 0, b.Get(steps));
  const kernel::Kernel kernel = std::move(b).Finish(1);
  EXPECT_EQ(Run(kernel, 27, 0)[0], 111);
  EXPECT_EQ(Run(kernel, 27, 0, /*cancel=*/1)[0], 1);
}

TEST_F(KernelSetTest, CompilesEqualKernelsOnce) {
  KernelSet kernels(target_, generator_, options_);
  EXPECT_EQ(kernels.Add(Scaling(2)), 0);
  EXPECT_EQ(kernels.Add(Scaling(3)), 1);
  EXPECT_EQ(kernels.Add(Scaling(2)), 0);
  EXPECT_EQ(ValueOf(kernels.Compile()), 2);
}

TEST_F(KernelSetTest, TheCacheKeepsTuningsApartAndCanBeBypassed) {
  EXPECT_EQ(CompiledCount(target_, {}, 77), 1);
  EXPECT_EQ(CompiledCount(target_, {}, 77), 0);
  EXPECT_EQ(CompiledCount(target_, {.use_cache = false}, 77), 1);
  EXPECT_EQ(CompiledCount(cpu::Describe(cpu::HostIsa(), {.passes = {.sum_block = 2}}), {}, 77), 1);
}

TEST_F(KernelSetTest, StopsAtARecipesErrorOrACancellation) {
  KernelSet failing(target_, generator_, options_);
  failing.Add("key", 1, [] { return absl::UnimplementedError("no lowering"); });
  EXPECT_THAT(failing.Compile().status(), IsError(absl::StatusCode::kUnimplemented, "no lowering"));

  const CancelFlag cancel = true;
  const CompileOptions options = {.use_cache = false, .cancel = &cancel};
  KernelSet cancelled(target_, generator_, options);
  cancelled.Add(Scaling(2));
  EXPECT_EQ(cancelled.Compile().status().code(), absl::StatusCode::kCancelled);
}

TEST_F(KernelSetTest, DumpsEachLevel) {
  std::map<std::string, std::string> files;
  CompiledCount(target_, {.dump = [&](auto name, auto text) { files[std::string(name)] = text; }},
                1001);
  EXPECT_THAT(files["kernel-0.kir"], HasSubstr("mul"));
  EXPECT_THAT(files["kernel-0.ll"], HasSubstr("define void @kernel"));
  EXPECT_THAT(files["kernel-0.s"], HasSubstr("1001"));
}

}  // namespace
}  // namespace hlod
