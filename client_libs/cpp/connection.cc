#include "client_libs/cpp/connection.h"

#include "absl/time/clock.h"
#include "compiler/base/status_macros.h"

namespace hlod::client {
namespace {

absl::Status FromRpc(int code, std::string_view message) {
  return {static_cast<absl::StatusCode>(code), message};
}

template <typename Request, typename Response>
absl::StatusOr<Response> CallUnary(v1::Hlod::Stub& stub,
                                   grpc::Status (v1::Hlod::Stub::*method)(grpc::ClientContext*,
                                                                          const Request&,
                                                                          Response*),
                                   const Request& request, absl::Duration timeout) {
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
  Response response;
  const grpc::Status status = (stub.*method)(&context, request, &response);
  if (!status.ok()) return FromRpc(status.error_code(), status.error_message());
  return response;
}

}  // namespace

Connection::Connection(const std::shared_ptr<grpc::Channel>& channel)
    : stub_(v1::Hlod::NewStub(channel)), stream_(stub_->Session(&stream_context_)) {}

Connection::~Connection() {
  const absl::MutexLock lock(stream_mutex_);
  stream_context_.TryCancel();
  Finish().IgnoreError();
}

absl::Status Connection::Open() {
  const absl::MutexLock lock(stream_mutex_);
  v1::Reply reply;
  if (!stream_->Read(&reply)) return Finish();
  session_ = reply.session();
  return absl::OkStatus();
}

void Connection::FreeLater(uint64_t id) {
  const absl::MutexLock lock(frees_mutex_);
  frees_.push_back(id);
}

absl::Status Connection::Send(v1::Batch& batch) {
  const absl::MutexLock lock(stream_mutex_);
  return Write(batch);
}

absl::StatusOr<v1::Reply> Connection::Exchange(v1::Batch& batch) {
  batch.set_wants_reply(true);
  const absl::MutexLock lock(stream_mutex_);
  HLOD_RETURN_IF_ERROR(Write(batch));
  v1::Reply reply;
  if (!stream_->Read(&reply)) return Finish();
  HLOD_RETURN_IF_ERROR(FromRpc(reply.error_code(), reply.error_message()));
  return reply;
}

absl::StatusOr<v1::Reply> Connection::Submit(v1::Batch& batch, absl::Duration timeout) {
  batch.set_session(session_);
  return CallUnary(*stub_, &v1::Hlod::Stub::Submit, batch, timeout);
}

absl::StatusOr<v1::CompileResponse> Connection::Compile(const v1::CompileRequest& request,
                                                        absl::Duration timeout) {
  return CallUnary(*stub_, &v1::Hlod::Stub::Compile, request, timeout);
}

absl::StatusOr<v1::StatusResponse> Connection::Status() {
  return CallUnary(*stub_, &v1::Hlod::Stub::Status, v1::StatusRequest(), absl::InfiniteDuration());
}

absl::Status Connection::Write(v1::Batch& batch) {
  HLOD_RETURN_IF_ERROR(failure_);
  {
    const absl::MutexLock lock(frees_mutex_);
    batch.mutable_free()->Assign(frees_.begin(), frees_.end());
    frees_.clear();
  }
  return stream_->Write(batch) ? absl::OkStatus() : Finish();
}

absl::Status Connection::Finish() {
  if (failure_.ok()) {
    const grpc::Status status = stream_->Finish();
    // We cancel only on destruction, so any other cancellation is the daemon's shutdown.
    failure_ = status.ok() || status.error_code() == grpc::StatusCode::CANCELLED
                   ? absl::UnavailableError("the daemon ended the session")
                   : FromRpc(status.error_code(), status.error_message());
  }
  return failure_;
}

Handle::~Handle() {
  if (const std::shared_ptr<Connection> owner = connection()) owner->FreeLater(id_);
}

}  // namespace hlod::client
