#include <unistd.h>

#include <atomic>
#include <latch>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client_libs/cpp/client.h"
#include "client_libs/cpp/local_executable.h"
#include "gmock/gmock.h"
#include "grpcpp/server_builder.h"
#include "gtest/gtest.h"
#include "protos/service.grpc.pb.h"
#include "server/daemon.h"

namespace hlod::client {
namespace {

using ::testing::HasSubstr;

constexpr char kNegate[] = "ENTRY e { x = s32[] parameter(0) ROOT y = s32[] negate(x) }";

Literal Int(int value) { return Literal::FromInt(ElementType::kS32, value); }

class CppClientTest : public testing::Test {
 protected:
  static v1::CompileRequest Request(const std::string& text) {
    v1::CompileRequest request;
    request.set_hlo_text(text);
    request.set_target("interpreter");
    return request;
  }

  std::unique_ptr<Daemon> Start() { return Daemon::Start({.listen = {{address_}}}).value(); }
  Buffer Put(int value) { return client_.Put(Int(value)).value(); }
  int64_t Get(const Buffer& buffer) { return client_.Get(buffer).value().GetInt(0); }

  const std::string address_ = absl::StrCat("unix:/tmp/hlod-test-", getpid());
  std::unique_ptr<Daemon> daemon_ = Start();
  Client client_ = Client::Connect(address_, {.retry_for = absl::Minutes(1)}).value();
};

TEST_F(CppClientTest, RunsAheadAndKeepsErrorsInResults) {
  const Executable negate = client_.Load(Request(kNegate)).value();
  std::vector<Buffer> state = {Put(3)};
  for (int i = 0; i < 101; ++i) state = client_.Enqueue(negate, state).value();
  EXPECT_EQ(Get(state[0]), -3);

  state = {client_.Put(Literal::FromInt(ElementType::kS8, 1)).value()};
  for (int i = 0; i < 2; ++i) state = client_.Enqueue(negate, state).value();
  EXPECT_THAT(client_.Get(state[0]).status().message(), HasSubstr("argument 0 is s8[]"));
}

TEST_F(CppClientTest, FetchesWithoutWaiting) {
  const Executable negate = client_.Load(Request(kNegate)).value();
  std::vector<Buffer> state = {Put(3)};
  std::vector<int32_t> values(50);
  std::latch fetched(std::ssize(values));
  for (int32_t& value : values) {
    state = client_.Enqueue(negate, state).value();
    client_.Fetch(state[0], {reinterpret_cast<char*>(&value), sizeof(value)},
                  [&](const absl::Status& status) {
                    EXPECT_TRUE(status.ok()) << status;
                    fetched.count_down();
                  });
  }
  EXPECT_EQ(Get(state[0]), 3);
  fetched.wait();
  for (size_t i = 0; i < values.size(); ++i) EXPECT_EQ(values[i], i % 2 == 0 ? -3 : 3);
}

TEST_F(CppClientTest, CompilesThereAndRunsHere) {
  v1::CompileRequest request = Request(kNegate);
  request.add_donate(0);
  ASSERT_TRUE(AskForLocalArtifact(request).ok());
  const auto negate = LocalExecutable::Load(client_.Compile(request).value().artifact()).value();
  daemon_.reset();
  EXPECT_EQ(negate.Execute({Int(3)}).value()[0].GetInt(0), -3);

  std::vector<HostArray> state = {HostArray::CopyOf(Int(3)).value()};
  const char* address = state[0].data();
  EXPECT_NE(negate.Execute(state).value()[0].data(), address);
  state = negate.Execute(std::move(state)).value();
  EXPECT_EQ(state[0].data(), address);
  EXPECT_EQ(state[0].ToLiteral().GetInt(0), -3);
}

TEST_F(CppClientTest, StartsRunsHereOnResultsThatAreNotReady) {
  v1::CompileRequest request = Request(kNegate);
  ASSERT_EQ(AskForLocalArtifact(request), absl::OkStatus());
  const auto negate = LocalExecutable::Load(client_.Compile(request).value().artifact()).value();
  RunQueue first_queue;
  RunQueue second_queue;
  const auto gate = std::make_shared<Event>();
  const auto first = negate.Start({HostArray::CopyOf(Int(5)).value()}, first_queue, {gate}).value();
  const auto second = negate.Start(first.results, second_queue, {first.done}).value();
  EXPECT_FALSE(second.done->IsSet());
  gate->Set(absl::OkStatus());
  ASSERT_EQ(second.done->Await(), absl::OkStatus());
  EXPECT_EQ(first.results[0].ToLiteral(), Int(-5));
  EXPECT_EQ(second.results[0].ToLiteral(), Int(5));
}

TEST_F(CppClientTest, MovesArraysOfSeveralChunks) {
  for (const int64_t size : {0, 1 << 18, 700'001}) {
    Literal array(Shape(ElementType::kS32, {size}));
    for (int64_t i = 0; i < size; ++i) array.SetInt(i, i);
    EXPECT_TRUE(client_.Get(client_.Put(array).value()).value() == array);
  }
}

TEST_F(CppClientTest, ADonatedBufferCannotBeUsedAgain) {
  v1::CompileRequest request = Request(kNegate);
  request.add_donate(0);
  const Buffer x = Put(3);
  EXPECT_EQ(Get(client_.Execute(client_.Load(request).value(), {x}).value()[0]), -3);
  EXPECT_THAT(client_.Get(x).status().message(), HasSubstr("donated"));
}

TEST_F(CppClientTest, RefusesAnotherClientsBuffer) {
  Client other = Client::Connect(address_).value();
  EXPECT_THAT(other.Get(Put(1)).status().message(), HasSubstr("another client"));
}

TEST_F(CppClientTest, ResultsHaveTheirRealSizes) {
  const Executable first = client_
                               .Load(Request(R"(ENTRY e {
    n = s32[] parameter(0)
    i = s32[5] iota(), iota_dimension=0
    ROOT first = s32[<=5] set-dimension-size(i, n), dimensions={0}
  })"))
                               .value();
  EXPECT_EQ(client_.Execute(first, {Put(2)}).value()[0].shape().ToString(), "s32[2]");
  EXPECT_EQ(client_.Get(client_.Enqueue(first, {Put(3)}).value()[0]).value().ToString(),
            "{0, 1, 2}");
}

TEST_F(CppClientTest, InfersValues) {
  v1::InferValuesRequest request;
  request.set_hlo_text("e { a = s32[] constant(4) b = s32[] add(a, a) c = s32[] negate(b) }");
  request.set_instruction("b");
  const ValueFacts facts = client_.InferValues(request).value().at(0);
  EXPECT_EQ(facts.is_dynamic.GetInt(0), 0);
  EXPECT_EQ(facts.value.GetInt(0), 8);
}

TEST_F(CppClientTest, FeedsARun) {
  const Executable echo = client_
                              .Load(Request(R"(ENTRY e {
    x = s32[] parameter(0)
    start = token[] after-all()
    sent = token[] outfeed(x, start), outfeed_shape=s32[]
    in = (s32[], token[]) infeed(sent)
    y = s32[] get-tuple-element(in), index=0
    ROOT sum = s32[] add(x, y)
  })"))
                              .value();
  StreamingRun run = client_.Stream(echo, {Put(3)}).value();
  EXPECT_EQ(run.Outfeed().value(), std::vector{Int(3)});
  EXPECT_TRUE(run.Infeed({Int(4)}));
  EXPECT_EQ(run.Outfeed().value(), std::nullopt);
  EXPECT_EQ(Get(run.Finish().value()[0]), 7);

  EXPECT_TRUE(absl::IsOutOfRange(client_.Stream(echo, {Put(3)}).value().Finish().status()));
  EXPECT_TRUE(client_.Stream(echo, {Put(3)}).value().Outfeed().ok());  // And is then cancelled.
}

TEST_F(CppClientTest, RecompilesAfterARestartButLosesItsBuffers) {
  const Executable seven = client_.Load(Request("e { c = s32[] constant(7) }")).value();
  const Buffer old = Put(1);
  daemon_.reset();
  const std::jthread restart([&] {
    absl::SleepFor(absl::Milliseconds(200));
    daemon_ = Start();
  });
  EXPECT_EQ(Get(client_.Execute(seven, {}).value()[0]), 7);
  EXPECT_THAT(client_.Get(old).status().message(), HasSubstr("the buffer was lost"));
}

TEST_F(CppClientTest, RefusesToSendAMessageOfTwoGibibytes) {
  v1::CompileRequest request;
  request.mutable_hlo_proto()->resize(size_t{1} << 31);
  EXPECT_THAT(client_.Compile(request).status().message(), HasSubstr("one message holds"));
  request = Request("e { start = token[] after-all() in = (s32[], token[]) infeed(start) }");

  StreamingRun run = client_.Stream(client_.Load(request).value(), {}).value();
  EXPECT_FALSE(run.Infeed(std::vector(2048, Literal(Shape(ElementType::kS8, {1 << 20})))));
  EXPECT_THAT(run.Finish().status().message(), HasSubstr("an infeed takes"));
  EXPECT_EQ(Get(Put(1)), 1);
}

// Ends every other call as gRPC does with those that reach a server during its shutdown.
class CancellingService final : public v1::Hlod::Service {
  grpc::Status Session(grpc::ServerContext*,
                       grpc::ServerReaderWriter<v1::Reply, v1::Batch>* stream) override {
    stream->Write({});
    for (v1::Batch batch; stream->Read(&batch);) continue;
    return grpc::Status::OK;
  }

  grpc::Status SubmitStreaming(
      grpc::ServerContext*,
      grpc::ServerReaderWriter<v1::StreamOutput, v1::StreamInput>* stream) override {
    v1::StreamInput input;
    if (!stream->Read(&input) || ++calls_ % 2 == 1) return grpc::Status::CANCELLED;
    v1::StreamOutput output;
    output.mutable_reply()->add_outcomes()->mutable_compiled()->set_key("second try");
    stream->Write(output);
    return grpc::Status::OK;
  }

  grpc::Status Status(grpc::ServerContext*, const v1::StatusRequest*,
                      v1::StatusResponse*) override {
    return ++calls_ % 2 == 1 ? grpc::Status::CANCELLED : grpc::Status::OK;
  }

  std::atomic<int> calls_ = 0;
};

TEST(CppClientRetryTest, RetriesACallThatAShutdownCancels) {
  CancellingService service;
  const auto server = grpc::ServerBuilder().RegisterService(&service).BuildAndStart();
  Client client = Client::Connect(server->InProcessChannel({})).value();
  EXPECT_EQ(client.Compile({}).value_or(v1::CompileResponse()).key(), "second try");
  EXPECT_EQ(client.Status().status(), absl::OkStatus());
}

}  // namespace
}  // namespace hlod::client
