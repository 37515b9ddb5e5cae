// Times the C++ client against the daemon at the given address, beside a gRPC server in another
// process that does nothing.

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "client_libs/cpp/client.h"
#include "compiler/base/status_macros.h"
#include "grpcpp/grpcpp.h"
#include "protos/service.grpc.pb.h"

namespace hlod {
namespace {

constexpr int kChunks = 256;
constexpr int64_t kChunkBytes = 1 << 20;
constexpr int kCalls = 3000;
constexpr int kTransfers = 7;

// Its Session drops what it is sent. Asked for a reply, it sends as many chunks as `free` has ids.
class IdleService final : public v1::Hlod::Service {
  grpc::Status Status(grpc::ServerContext*, const v1::StatusRequest*,
                      v1::StatusResponse*) override {
    return grpc::Status::OK;
  }

  grpc::Status Session(grpc::ServerContext*,
                       grpc::ServerReaderWriter<v1::Reply, v1::Batch>* stream) override {
    v1::Reply chunk;
    chunk.mutable_session()->resize(kChunkBytes);
    for (v1::Batch batch; stream->Read(&batch);) {
      for (int i = 0; i < batch.free_size(); ++i) stream->Write(chunk);
      if (batch.wants_reply()) stream->Write({});
    }
    return grpc::Status::OK;
  }
};

// Returns its port. It ends with this process. gRPC must not have started yet.
int ForkIdleServer() {
  int ends[2];
  int port = 0;
  if (pipe(ends) != 0) return 0;
  if (fork() != 0) return read(ends[0], &port, sizeof(port)) == sizeof(port) ? port : 0;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  IdleService service;
  grpc::ServerBuilder builder;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
      .RegisterService(&service);
  const auto server = builder.BuildAndStart();
  if (write(ends[1], &port, sizeof(port)) == sizeof(port)) server->Wait();
  _exit(1);
}

absl::StatusOr<double> MedianSeconds(int count, absl::FunctionRef<absl::Status()> action) {
  std::vector<double> times;
  for (int i = 0; i < count; ++i) {
    const absl::Time start = absl::Now();
    HLOD_RETURN_IF_ERROR(action());
    times.push_back(absl::ToDoubleSeconds(absl::Now() - start));
  }
  std::ranges::sort(times);
  return times[count / 2];
}

absl::Status Latency(const char* name, absl::FunctionRef<absl::Status()> action) {
  HLOD_ASSIGN_OR_RETURN(const double seconds, MedianSeconds(kCalls, action));
  std::cout << absl::StrFormat("%-28s %7.0f us\n", name, seconds * 1e6);
  return absl::OkStatus();
}

absl::Status Bandwidth(const char* name, absl::FunctionRef<absl::Status()> action) {
  HLOD_ASSIGN_OR_RETURN(const double seconds, MedianSeconds(kTransfers, action));
  std::cout << absl::StrFormat("%-28s %7.0f MiB/s\n", name, kChunks / seconds);
  return absl::OkStatus();
}

absl::Status MeasureIdle(int port) {
  const auto stub = v1::Hlod::NewStub(
      grpc::CreateChannel(absl::StrCat("127.0.0.1:", port), grpc::InsecureChannelCredentials()));
  auto status = [](bool ok) {
    return ok ? absl::OkStatus() : absl::UnavailableError("the idle server failed");
  };
  HLOD_RETURN_IF_ERROR(Latency("empty gRPC call", [&] {
    grpc::ClientContext context;
    v1::StatusResponse response;
    return status(stub->Status(&context, {}, &response).ok());
  }));
  grpc::ClientContext context;
  const auto stream = stub->Session(&context);
  auto fetch = [&](int chunks) {
    v1::Batch request;
    request.mutable_free()->Resize(chunks, 0);
    request.set_wants_reply(true);
    bool ok = stream->Write(request);
    v1::Reply reply;
    for (int i = 0; ok && i <= chunks; ++i) ok = stream->Read(&reply);
    return status(ok);
  };
  v1::Batch chunk;
  chunk.mutable_session()->resize(kChunkBytes);
  HLOD_RETURN_IF_ERROR(Bandwidth("raw gRPC stream, up", [&] {
    for (int i = 0; i < kChunks; ++i) stream->Write(chunk);
    return fetch(0);
  }));
  return Bandwidth("raw gRPC stream, down", [&] { return fetch(kChunks); });
}

absl::Status MeasureDaemon(const std::string& address) {
  HLOD_ASSIGN_OR_RETURN(client::Client client, client::Client::Connect(address));
  v1::CompileRequest request;
  request.set_hlo_text("ENTRY main { x = f32[4] parameter(0) ROOT y = f32[4] add(x, x) }");
  HLOD_ASSIGN_OR_RETURN(const client::Executable tiny, client.Load(request));
  request.set_key(tiny.info().key());
  HLOD_RETURN_IF_ERROR(
      Latency("cache hit by key", [&] { return client.Compile(request).status(); }));
  HLOD_ASSIGN_OR_RETURN(client::Buffer buffer, client.Put(Literal(Shape(ElementType::kF32, {4}))));
  HLOD_RETURN_IF_ERROR(
      Latency("run of a tiny module", [&] { return client.Execute(tiny, {buffer}).status(); }));
  const Literal large(Shape(ElementType::kU8, {kChunks * kChunkBytes}));
  HLOD_RETURN_IF_ERROR(Bandwidth("upload", [&] {
    HLOD_ASSIGN_OR_RETURN(buffer, client.Put(large));
    return client.Synchronize();
  }));
  return Bandwidth("download", [&] { return client.Get(buffer).status(); });
}

}  // namespace
}  // namespace hlod

int main(int argc, char** argv) {
  absl::Status status = argc == 2 ? hlod::MeasureIdle(hlod::ForkIdleServer())
                                  : absl::InvalidArgumentError("usage: service_overhead HOST:PORT");
  if (status.ok()) status = hlod::MeasureDaemon(argv[1]);
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
