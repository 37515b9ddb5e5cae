#include "client_libs/cpp/client.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "backends/artifact/array_shape.h"
#include "client_libs/cpp/connection.h"
#include "compiler/base/status_macros.h"
#include "grpcpp/create_channel.h"

namespace hlod::client {
namespace {

// Large enough to hide the cost of a message, and small enough to stay in the processor's cache.
constexpr int64_t kChunkBytes = 1 << 20;

// Our batches hold one command each.
absl::StatusOr<v1::Reply::Outcome> OnlyOutcome(absl::StatusOr<v1::Reply> reply) {
  HLOD_RETURN_IF_ERROR(reply.status());
  if (reply->outcomes_size() != 1) return absl::InternalError("the reply holds no outcome");
  return std::move(*reply->mutable_outcomes(0));
}

}  // namespace

absl::StatusOr<Client> Client::Connect(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // A shared connection would also share its back-off after a failure.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  absl::StatusOr<Client> client =
      Connect(grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
  if (client.ok()) return client;
  return absl::Status(client.status().code(), absl::StrCat("no hlod daemon answers at ", address,
                                                           ": ", client.status().message()));
}

absl::StatusOr<Client> Client::Connect(const std::shared_ptr<grpc::Channel>& channel) {
  auto connection = std::make_shared<Connection>(channel);
  HLOD_RETURN_IF_ERROR(connection->Open());
  return Client(std::move(connection));
}

absl::StatusOr<v1::CompileResponse> Client::Compile(const v1::CompileRequest& request,
                                                    absl::Duration timeout) {
  return connection_->Compile(request, timeout);
}

absl::StatusOr<Executable> Client::Load(v1::CompileRequest request, absl::Duration timeout) {
  Executable executable;
  executable.handle_ = std::make_shared<Handle>(connection_);
  v1::Batch batch;
  v1::Command::Load* load = batch.add_commands()->mutable_load();
  load->set_executable(executable.handle_->id());
  *load->mutable_compile() = std::move(request);
  HLOD_ASSIGN_OR_RETURN(auto outcome, OnlyOutcome(connection_->Submit(batch, timeout)));
  executable.info_ = std::move(*outcome.mutable_compiled());
  HLOD_ASSIGN_OR_RETURN(executable.result_shapes_,
                        ImportArrayShapes(executable.info_.signature().results()));
  return executable;
}

absl::StatusOr<Buffer> Client::Put(const Literal& value) {
  if (value.shape().is_tuple()) {
    return absl::InvalidArgumentError("a buffer cannot hold a tuple; put each of its leaves");
  }
  Buffer buffer(std::make_shared<Handle>(connection_), value.shape());
  v1::Batch batch;
  v1::Command::Write* write = batch.add_commands()->mutable_write();
  write->set_buffer(buffer.handle_->id());
  *write->mutable_shape() = ExportArrayShape(value.shape());
  std::string_view rest = value.bytes();
  do {
    write->set_data(rest.substr(0, kChunkBytes));
    rest.remove_prefix(write->data().size());
    HLOD_RETURN_IF_ERROR(connection_->Send(batch));
    write->clear_shape();
  } while (!rest.empty());
  return buffer;
}

absl::StatusOr<Literal> Client::Get(const Buffer& buffer) {
  HLOD_RETURN_IF_ERROR(CheckOwns(*buffer.handle_));
  const int64_t size = buffer.shape().byte_size();
  std::string bytes;
  v1::Batch batch;
  v1::Command::Read* read = batch.add_commands()->mutable_read();
  read->set_buffer(buffer.handle_->id());
  do {
    read->set_offset(bytes.size());
    read->set_size(std::min<int64_t>(kChunkBytes, size - std::ssize(bytes)));
    HLOD_ASSIGN_OR_RETURN(const auto outcome, OnlyOutcome(connection_->Exchange(batch)));
    if (outcome.data().size() != read->size()) return absl::InternalError("a read came up short");
    bytes.reserve(size);  // Only now is it known that the daemon could hold so many.
    bytes += outcome.data();
  } while (bytes.size() < size);
  return size == 0 ? Literal(buffer.shape()) : Literal(buffer.shape(), std::move(bytes));
}

absl::StatusOr<std::vector<Buffer>> Client::Execute(const Executable& executable,
                                                    absl::Span<const Buffer> arguments,
                                                    const ExecuteOptions& options,
                                                    std::vector<v1::ProfileStep>* profile) {
  v1::Batch batch;
  HLOD_ASSIGN_OR_RETURN(auto results, PrepareRun(executable, arguments, options, batch));
  batch.mutable_commands(0)->mutable_run()->set_profile(profile != nullptr);
  HLOD_ASSIGN_OR_RETURN(const auto outcome, OnlyOutcome(connection_->Exchange(batch)));
  if (profile != nullptr) profile->assign(outcome.profile().begin(), outcome.profile().end());
  return results;
}

absl::StatusOr<std::vector<Buffer>> Client::Enqueue(const Executable& executable,
                                                    absl::Span<const Buffer> arguments,
                                                    const ExecuteOptions& options) {
  v1::Batch batch;
  HLOD_ASSIGN_OR_RETURN(auto results, PrepareRun(executable, arguments, options, batch));
  HLOD_RETURN_IF_ERROR(connection_->Send(batch));
  return results;
}

absl::Status Client::Synchronize() {
  v1::Batch batch;
  return connection_->Exchange(batch).status();
}

absl::StatusOr<v1::StatusResponse> Client::Status() { return connection_->Status(); }

absl::Status Client::CheckOwns(const Handle& handle) const {
  if (handle.connection() == connection_) return absl::OkStatus();
  return absl::InvalidArgumentError("the buffer or executable belongs to another client");
}

absl::StatusOr<std::vector<Buffer>> Client::PrepareRun(const Executable& executable,
                                                       absl::Span<const Buffer> arguments,
                                                       const ExecuteOptions& options,
                                                       v1::Batch& batch) {
  if (options.timeout <= absl::ZeroDuration()) {
    return absl::DeadlineExceededError("the deadline passed");
  }
  batch.set_timeout_seconds(absl::ToDoubleSeconds(options.timeout));
  v1::Command::Run* run = batch.add_commands()->mutable_run();
  HLOD_RETURN_IF_ERROR(CheckOwns(*executable.handle_));
  run->set_executable(executable.handle_->id());
  run->mutable_keep()->Assign(options.keep.begin(), options.keep.end());
  for (const Buffer& argument : arguments) {
    HLOD_RETURN_IF_ERROR(CheckOwns(*argument.handle_));
    run->add_arguments(argument.handle_->id());
  }
  std::vector<Buffer> results;
  results.reserve(executable.result_shapes_.size());
  for (const Shape& shape : executable.result_shapes_) {
    results.push_back(Buffer(std::make_shared<Handle>(connection_), shape));
    run->add_results(results.back().handle_->id());
  }
  return results;
}

}  // namespace hlod::client
