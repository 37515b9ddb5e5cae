#include "client_libs/cpp/connection.h"

#include <future>

#include "absl/random/random.h"
#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client_libs/cpp/retry_hint.h"
#include "compiler/base/status_macros.h"

namespace hlod::client {

namespace {

constexpr absl::Duration kFreeDelay = absl::Milliseconds(250);

absl::Status StatusOf(const v1::Reply& reply) {
  absl::Status status(static_cast<absl::StatusCode>(reply.error_code()), reply.error_message());
  if (!status.ok()) SetRetryHint(status, absl::Milliseconds(reply.retry_after_ms()));
  return status;
}

std::string CookiesSetIn(const grpc::ClientContext& context) {
  std::string cookies;
  for (const auto& [name, value] : context.GetServerInitialMetadata()) {
    if (name != "set-cookie") continue;
    const std::string_view text(value.data(), value.size());
    absl::StrAppend(&cookies, cookies.empty() ? "" : "; ", text.substr(0, text.find(';')));
  }
  return cookies;
}

}  // namespace

void Route::Prepare(grpc::ClientContext& context, absl::Time deadline) const {
  context.set_deadline(absl::ToChronoTime(deadline));
  if (!token.empty()) context.AddMetadata("authorization", "Bearer " + token);
  if (!hashed_name.empty()) context.AddMetadata("hlod-route", hashed_name);
  if (!cookies.empty()) context.AddMetadata("cookie", cookies);
}

absl::StatusOr<v1::Reply> Route::Submit(v1::Batch batch, absl::Time deadline,
                                        const std::function<void(const v1::Progress&)>& on_progress,
                                        const CancelFlag* cancel) const {
  grpc::ClientContext context;
  const std::unique_ptr<BatchStream> stream = StartStreaming(std::move(batch), deadline, context);
  v1::Reply reply;
  for (v1::StreamOutput output; stream->Read(&output);) {
    if (!CheckCancelled(cancel).ok()) context.TryCancel();  // Progress comes four times a second.
    if (output.has_progress() && on_progress) on_progress(output.progress());
    if (output.has_reply()) reply = std::move(*output.mutable_reply());
  }
  const absl::Status status = StatusOf(stream->Finish(), context);
  if (!status.ok()) HLOD_RETURN_IF_ERROR(CheckCancelled(cancel));
  HLOD_RETURN_IF_ERROR(status);
  return reply;
}

std::unique_ptr<BatchStream> Route::StartStreaming(v1::Batch batch, absl::Time deadline,
                                                   grpc::ClientContext& context) const {
  Prepare(context, deadline);
  v1::StreamInput input;
  *input.mutable_batch() = std::move(batch);
  if (const size_t bytes = input.ByteSizeLong(); bytes >= kLeastAnnouncedBytes)
    context.AddMetadata(kAnnouncementKey, absl::StrCat(bytes));
  std::unique_ptr<BatchStream> stream = stub->SubmitStreaming(&context);
  stream->Write(input);  // If it fails, the stream's status tells why.
  return stream;
}

absl::StatusOr<v1::Reply::Outcome> OnlyOutcome(absl::StatusOr<v1::Reply> reply) {
  HLOD_RETURN_IF_ERROR(reply.status());
  if (reply->outcomes_size() != 1) return absl::InternalError("the reply holds no outcome");
  return std::move(*reply->mutable_outcomes(0));
}

absl::Status StatusOf(const grpc::Status& status, const grpc::ClientContext& context) {
  absl::Status result(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
  // We cancel only calls whose status nobody wants, so a cancellation is the daemon's shutdown. A
  // reset is how a proxy ends a call whose node has gone.
  if (absl::IsCancelled(result) ||
      (absl::IsInternal(result) && absl::StrContains(result.message(), "Received RST_STREAM"))) {
    return absl::UnavailableError("the connection to the daemon broke");
  }
  if (!absl::IsResourceExhausted(result)) return result;
  // That is how gRPC sheds a call, anyone's, while messages fill the memory that it may use.
  if (absl::StrContains(result.message(), "RST_STREAM"))
    return WithRetryHint("the daemon has no room for more messages", absl::Milliseconds(100));
  const auto& metadata = context.GetServerTrailingMetadata();
  if (const auto hint = metadata.find(kRetryHintKey); hint != metadata.end()) {
    result.SetPayload(kRetryHintKey,
                      absl::Cord(std::string_view(hint->second.data(), hint->second.size())));
  }
  return result;
}

Connection::Connection(const Route& route)
    : route_(route.To(absl::StrCat(absl::Hex(absl::Uniform<uint64_t>(absl::BitGen()))))) {
  route_.Prepare(stream_context_, absl::InfiniteFuture());
  stream_ = route_.stub->Session(&stream_context_);
}

Connection::~Connection() {
  stream_context_.TryCancel();
  if (local_stream_) local_stream_->Shutdown();
  {
    const absl::MutexLock lock(replies_mutex_);
    is_closing_ = true;
  }
  if (thread_.joinable()) thread_.join();
  const absl::MutexLock lock(stream_mutex_);
  Finish().IgnoreError();
}

absl::Status Connection::Open() {
  const absl::MutexLock lock(stream_mutex_);
  v1::Reply reply;
  if (!stream_->Read(&reply)) return Finish();
  session_ = reply.session();
  revision_ = reply.revision();
  route_.cookies = CookiesSetIn(stream_context_);
  if (reply.has_home()) home_ = reply.home();
  if (reply.has_shortcut()) shortcut_.emplace(reply.shortcut(), session_);
  if (shortcut_ && revision_ > 0) local_stream_ = shortcut_->OpenStream();
  thread_ = std::thread([this] { ServeReplies(); });
  return absl::OkStatus();
}

absl::Status Connection::Send(v1::Batch& batch) {
  const absl::MutexLock lock(stream_mutex_);
  return Write(batch, ++last_tag_);
}

// If no other reply is due, the caller reads its own, which saves waking a thread. The batch then
// has no tag, so that no later one overtakes it.
absl::StatusOr<v1::Reply> Connection::Exchange(v1::Batch& batch) {
  batch.set_wants_reply(true);
  std::optional<std::future<absl::StatusOr<v1::Reply>>> handed_over;
  uint64_t tag = 0;
  {
    const absl::MutexLock writing(stream_mutex_);
    if (const absl::MutexLock lock(replies_mutex_);
        !awaited_.empty() || std::exchange(is_reading_, true)) {
      const auto reply = std::make_shared<std::promise<absl::StatusOr<v1::Reply>>>();
      handed_over = reply->get_future();
      awaited_[++last_tag_] = [reply](auto received) { reply->set_value(std::move(received)); };
      if (!batch.commands().empty()) tag = last_tag_;
    }
    Write(batch, tag).IgnoreError();  // Reading the reply then fails too.
  }
  return handed_over ? handed_over->get() : Receive(tag);
}

void Connection::Ask(v1::Batch& batch, OnReply on_reply) {
  batch.set_wants_reply(true);
  const absl::MutexLock writing(stream_mutex_);
  {
    const absl::MutexLock lock(replies_mutex_);
    awaited_[++last_tag_] = std::move(on_reply);
  }
  Write(batch, last_tag_).IgnoreError();  // Likewise.
}

bool Connection::Read(v1::Reply& reply) {
  if (!local_stream_) return stream_->Read(&reply);
  std::string frame;
  return local_stream_->ReceiveFrame(INT32_MAX, frame).ok() && reply.ParseFromString(frame) &&
         !reply.ends_stream();
}

absl::StatusOr<v1::Reply> Connection::Receive(uint64_t& tag) {
  v1::Reply reply;
  const bool has_arrived = Read(reply);
  {
    const absl::MutexLock lock(replies_mutex_);
    is_reading_ = false;
  }
  if (!has_arrived) {
    const absl::MutexLock lock(stream_mutex_);
    failure_.Update(StatusOf(reply));
    return Finish();
  }
  tag = reply.tag();
  HLOD_RETURN_IF_ERROR(StatusOf(reply));
  return reply;
}

void Connection::ServeReplies() {
  const auto has_work = [this]() ABSL_SHARED_LOCKS_REQUIRED(replies_mutex_) {
    return awaited_.empty() ? is_closing_ : !is_reading_;
  };
  while (true) {
    bool is_due = false;
    {
      const absl::MutexLock lock(replies_mutex_);
      is_due = replies_mutex_.AwaitWithTimeout(absl::Condition(&has_work), kFreeDelay);
      if (is_due && awaited_.empty()) return;
      is_reading_ |= is_due;
    }
    is_due ? Deliver() : SendFrees();
  }
}

void Connection::Deliver() {
  uint64_t tag = 0;
  absl::StatusOr<v1::Reply> reply = Receive(tag);
  OnReply on_reply;
  {
    const absl::MutexLock lock(replies_mutex_);
    const auto found = awaited_.find(tag);
    on_reply =
        std::move(awaited_.extract(found == awaited_.end() ? awaited_.begin() : found).mapped());
  }
  on_reply(std::move(reply));
}

// A write may wait until the daemon's last reply has been read, so this makes none while one is
// due.
void Connection::SendFrees() {
  if (!stream_mutex_.try_lock()) return;
  const auto is_idle = [this] {
    const absl::MutexLock replies(replies_mutex_);
    const absl::MutexLock frees(frees_->mutex);
    return awaited_.empty() && !frees_->ids.empty();
  };
  if (v1::Batch batch; is_idle()) Write(batch, ++last_tag_).IgnoreError();
  stream_mutex_.unlock();
}

absl::StatusOr<v1::Reply> Connection::Submit(
    v1::Batch batch, absl::Time deadline,
    const std::function<void(const v1::Progress&)>& on_progress, const CancelFlag* cancel) {
  if (shortcut_ && !on_progress && deadline == absl::InfiniteFuture()) {
    if (std::optional<absl::StatusOr<v1::Reply>> reply = shortcut_->Exchange(batch, cancel)) {
      HLOD_RETURN_IF_ERROR(Note(reply->ok() ? StatusOf(**reply) : reply->status()));
      return *std::move(reply);
    }
  }
  batch.set_session(session_);
  absl::StatusOr<v1::Reply> reply = route_.Submit(std::move(batch), deadline, on_progress, cancel);
  HLOD_RETURN_IF_ERROR(Note(reply.status()));
  return reply;
}

std::optional<absl::Status> Connection::Transfer(const v1::Batch& batch, std::string_view sent,
                                                 absl::Span<char> received) {
  const auto reply = has_window() ? shortcut_->Transfer(batch, sent, received) : std::nullopt;
  // What a busy daemon refuses here, it takes on the stream.
  if (!reply || (reply->ok() && (*reply)->retry_after_ms() > 0)) return std::nullopt;
  return Note(reply->ok() ? StatusOf(**reply) : reply->status());
}

std::unique_ptr<BatchStream> Connection::StartStreaming(v1::Batch batch, absl::Time deadline,
                                                        grpc::ClientContext& context) {
  batch.set_session(session_);
  return route_.StartStreaming(std::move(batch), deadline, context);
}

absl::Status Connection::Note(absl::Status status) {
  if (absl::IsAborted(status)) is_lost_ = true;
  return status;
}

absl::Status Connection::Write(v1::Batch& batch, uint64_t tag) {
  HLOD_RETURN_IF_ERROR(failure_);
  batch.set_tag(tag);
  {
    const absl::MutexLock lock(frees_->mutex);
    batch.mutable_free()->Assign(frees_->ids.begin(), frees_->ids.end());
    frees_->ids.clear();
  }
  const bool is_sent =
      local_stream_ ? local_stream_->SendMessage(batch).ok() : stream_->Write(batch);
  return is_sent ? absl::OkStatus() : Finish();
}

absl::Status Connection::Finish() {
  is_lost_ = true;
  if (std::exchange(is_finished_, true)) return failure_;
  if (local_stream_) stream_context_.TryCancel();
  failure_.Update(StatusOf(stream_->Finish(), stream_context_));
  failure_.Update(absl::UnavailableError("the daemon ended the session"));
  return failure_;
}

Handle::~Handle() {
  const absl::MutexLock lock(frees_->mutex);
  frees_->ids.push_back(id_);
}

std::shared_ptr<Connection> Handle::connection() const {
  std::shared_ptr<Connection> owner = connection_.lock();
  return owner == nullptr || owner->is_lost() ? nullptr : owner;
}

}  // namespace hlod::client
