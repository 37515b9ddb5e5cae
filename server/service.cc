#include "server/service.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "compiler/base/status_macros.h"
#include "openssl/rand.h"
#include "server/cache/cache_key.h"
#include "server/execution.h"
#include "spdlog/spdlog.h"
#include "utf8_validity.h"

namespace hlod {
namespace {

// A message may quote a client's text. Clients drop a status of over 8 KiB, in which a byte may
// take three, and refuse one that is not UTF-8.
std::string MessageForWire(std::string_view message) {
  constexpr size_t kMaxBytes = 2000;
  const std::string_view kept =
      message.substr(0, utf8_range::SpanStructurallyValid(message.substr(0, kMaxBytes)));
  return std::string(kept) + (kept.size() < message.size() ? "..." : "");
}

absl::Duration TimeoutOf(const v1::Batch& batch) {
  return batch.timeout_seconds() > 0 ? absl::Seconds(batch.timeout_seconds())
                                     : absl::InfiniteDuration();
}

}  // namespace

grpc::Status Service::Handle(std::string_view method, grpc::ServerContext& context,
                             absl::FunctionRef<absl::Status(const Call&)> work,
                             absl::Duration timeout) {
  const absl::Time start = absl::Now();
  const absl::Time deadline = std::min(start + timeout, absl::FromChrono(context.deadline()));
  const Watchdog::Watch watch(watchdog_,
                              [&] { return context.IsCancelled() || absl::Now() >= deadline; });
  const Call call{.id = next_call_id_++, .cancel = watch.flag()};
  absl::Status status = work(call);

  const absl::Time end = absl::Now();
  if (absl::IsCancelled(status) && end >= deadline) {
    status = absl::DeadlineExceededError("the deadline passed");
  }
  metrics_.CountRequest(method, status.code(), absl::ToDoubleSeconds(end - start));
  if (status.ok()) {
    spdlog::debug("request={} {} ms={:.3f}", call.id, method,
                  absl::ToDoubleMilliseconds(end - start));
    return grpc::Status::OK;
  }
  const std::string message = MessageForWire(status.message());
  spdlog::log(absl::IsInternal(status) ? spdlog::level::err : spdlog::level::warn,
              R"(request={} {} failed code={} peer={} message="{}")", call.id, method,
              absl::StatusCodeToString(status.code()), context.peer(),
              absl::Utf8SafeCEscape(message));
  return {static_cast<grpc::StatusCode>(status.code()), message};
}

grpc::Status Service::Compile(grpc::ServerContext* context, const v1::CompileRequest* request,
                              v1::CompileResponse* response) {
  return Handle("Compile", *context, [&](const Call& call) {
    return compiler_.Compile(*request, call, *response).status();
  });
}

grpc::Status Service::Execute(grpc::ServerContext* context, const v1::ExecuteRequest* request,
                              v1::ExecuteResponse* response) {
  return Handle("Execute", *context, [&](const Call& call) {
    return ExecuteOnce(compiler_, *request, call, *response);
  });
}

grpc::Status Service::Session(grpc::ServerContext* context,
                              grpc::ServerReaderWriter<v1::Reply, v1::Batch>* stream) {
  // The name is all that keeps other clients out of the session.
  std::string name(16, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(name.data()), std::ssize(name)) != 1) {
    return {grpc::StatusCode::INTERNAL, "no random bytes for a session's name"};
  }
  const auto session = std::make_shared<hlod::Session>(compiler_, device_);
  {
    const absl::MutexLock lock(mutex_);
    streams_[name] = {.context = context, .session = session};
  }
  ServeStream(name, *session, *context, *stream);

  const absl::MutexLock lock(mutex_);
  streams_.erase(name);
  return is_ending_ ? grpc::Status(grpc::StatusCode::UNAVAILABLE, "the daemon is shutting down")
                    : grpc::Status::OK;
}

void Service::ServeStream(const std::string& name, hlod::Session& session,
                          grpc::ServerContext& context,
                          grpc::ServerReaderWriter<v1::Reply, v1::Batch>& stream) {
  v1::Reply reply;
  reply.set_session(name);
  if (!stream.Write(reply)) return;

  v1::Batch batch;
  while (SetBusy(name, false) && stream.Read(&batch) && SetBusy(name, true)) {
    reply.Clear();
    const grpc::Status status = Handle(
        "Session", context, [&](const Call& call) { return session.Apply(batch, call, reply); },
        TimeoutOf(batch));
    if (!batch.wants_reply()) continue;
    reply.set_error_code(status.error_code());
    reply.set_error_message(status.error_message());
    if (!stream.Write(reply)) return;
  }
}

grpc::Status Service::Submit(grpc::ServerContext* context, const v1::Batch* batch,
                             v1::Reply* reply) {
  return Handle("Submit", *context, [&](const Call& call) -> absl::Status {
    HLOD_ASSIGN_OR_RETURN(const auto session, FindSession(batch->session()));
    return session->Apply(*batch, call, *reply);
  });
}

grpc::Status Service::Status(grpc::ServerContext* context, const v1::StatusRequest* request,
                             v1::StatusResponse* response) {
  return Handle("Status", *context, [&](const Call& call) {
    response->set_build_id(BuildId());
    response->set_uptime_seconds(absl::ToDoubleSeconds(absl::Now() - start_));
    response->set_sessions(session_count());
    for (const Target& target : compiler_.targets()) {
      v1::StatusResponse::Target* entry = response->add_targets();
      entry->set_name(target.name);
      entry->set_architecture(target.architecture);
      entry->set_device(target.device->name());
    }
    v1::StatusResponse::Device* device = response->add_devices();
    device->set_name(device_.name());
    device->set_used_bytes(device_.used_bytes());
    device->set_pooled_bytes(device_.pooled_bytes());
    device->set_limit_bytes(device_.limit_bytes());
    const auto usage = compiler_.cache_usage();
    response->set_cached_programs(usage.entries);
    response->set_cached_bytes(usage.bytes);
    return absl::OkStatus();
  });
}

void Service::EndStreams() {
  const absl::MutexLock lock(mutex_);
  is_ending_ = true;
  for (const auto& [name, stream] : streams_) {
    if (!stream.is_busy) stream.context->TryCancel();
  }
}

int64_t Service::session_count() const {
  const absl::MutexLock lock(mutex_);
  return std::ssize(streams_);
}

bool Service::SetBusy(const std::string& name, bool is_busy) {
  const absl::MutexLock lock(mutex_);
  streams_[name].is_busy = is_busy;
  return !is_ending_;
}

absl::StatusOr<std::shared_ptr<hlod::Session>> Service::FindSession(const std::string& name) const {
  const absl::MutexLock lock(mutex_);
  const auto found = streams_.find(name);
  if (found == streams_.end()) {
    return absl::FailedPreconditionError(
        "the session has ended, and its buffers and executables with it; connect again");
  }
  return found->second.session;
}

}  // namespace hlod
