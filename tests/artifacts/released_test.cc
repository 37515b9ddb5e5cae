// What users saved with a release must run in every later one.

#include <fstream>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "backends/artifact/envelope.h"
#include "backends/cpu/runtime/isa.h"
#include "client_libs/cpp/local_executable.h"
#include "compiler/testing/module_testing.h"
#include "gtest/gtest.h"
#include "protos/format_1.pb.h"
#include "tests/harness/recorded_feeds.h"
#include "tests/harness/targets.h"

namespace hlod {
namespace {

using testing::ElementsAre;

std::string Read(const std::string& name) {
  std::ostringstream bytes;
  bytes << std::ifstream("tests/artifacts/format_1/" + name, std::ios::binary).rdbuf();
  return bytes.str();
}

std::vector<Literal> ArgumentsFor(const client::LocalExecutable& executable) {
  std::vector<Literal> arguments;
  for (const Shape& shape : executable.argument_shapes()) {
    Literal& argument = arguments.emplace_back(shape);
    for (int64_t i = 0; i < shape.element_count(); ++i) argument.SetInt(i, (i * i + 3) % 11);
  }
  return arguments;
}

void ExpectResultsOfInterpreter(const std::string& artifact, const std::string& source) {
  const auto executable = ValueOf(client::LocalExecutable::Load(Read(artifact)));
  const std::vector<Literal> arguments = ArgumentsFor(executable);
  EXPECT_EQ(ValueOf(executable.Execute(arguments)),
            ValueOf(CompileAndRun(Parse(Read(source)), kInterpreterTarget, arguments)));
}

TEST(Format1Test, RunsKernelsProductsTilesAndLoops) {
  ExpectResultsOfInterpreter("steps.hlod", "steps.hlo");
  if (cpu::HostIsa().Has(cpu::Isa::kAvx2))
    ExpectResultsOfInterpreter("steps-avx2.hlod", "steps.hlo");
}

TEST(Format1Test, RunsLibraries) { ExpectResultsOfInterpreter("libraries.hlod", "libraries.hlo"); }

TEST(Format1Test, RunsFeedsBranchesAndDynamicSizes) {
  const auto executable = ValueOf(client::LocalExecutable::Load(Read("feeds.hlod")));
  RecordedFeeds feeds;
  EXPECT_THAT(ValueOf(executable.Execute({ParseLiteral("s32[] 3")}, {.feeds = &feeds})),
              ElementsAre(ParseLiteral("s32[3] {-1, -2, 0}"), ParseLiteral("s32[] 1536")));
  EXPECT_THAT(feeds.sent(), ElementsAre(ParseLiteral("s32[4] {1, 2, 0, 1}")));
}

// The kinds of step of format 1 are the fields 3 to 14.
TEST(Format1Test, TheArtifactsHoldEveryKindOfStep) {
  std::set<int> kinds;
  bool has_comparator = false;
  for (const char* name : {"steps.hlod", "libraries.hlod", "feeds.hlod"}) {
    v1::ArtifactEnvelope envelope;
    v1::Artifact artifact;
    format_1::Program program;
    ASSERT_TRUE(envelope.ParseFromString(Read(name)) &&
                artifact.ParseFromString(envelope.artifact()) &&
                program.ParseFromString(artifact.program()));
    EXPECT_EQ(envelope.version(), 1);
    for (const format_1::Sequence& sequence : program.sequences()) {
      for (const format_1::Step& step : sequence.steps()) {
        kinds.insert(step.kind_case());
        has_comparator |= step.sort().has_comparator();
      }
    }
  }
  EXPECT_THAT(kinds, ElementsAre(3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14));
  EXPECT_TRUE(has_comparator);
}

}  // namespace
}  // namespace hlod
