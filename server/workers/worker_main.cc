#include "server/workers/worker_main.h"

#include <malloc.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdint>
#include <string>
#include <thread>
#include <utility>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "client_libs/cpp/socket.h"
#include "compiler/base/status_macros.h"
#include "server/base/file.h"
#include "server/builtin_targets.h"
#include "server/device/host_device.h"
#include "server/workers/job.h"
#include "server/workers/sandbox.h"

namespace hlod {
namespace {

constexpr size_t kMaxMessageBytes = INT32_MAX;

absl::Status SendError(Socket& socket, const absl::Status& error) {
  worker::Update update;
  update.mutable_error()->set_code(error.raw_code());
  update.mutable_error()->set_message(error.message());
  return socket.SendMessage(update);
}

absl::Status ServeJob(Socket& socket, const Targets& targets) {
  worker::Job job;
  {
    std::string frame;
    HLOD_RETURN_IF_ERROR(socket.ReceiveFrame(kMaxMessageBytes, frame));
    if (!job.ParseFromString(frame)) return absl::InternalError("the job is damaged");
  }
  worker::Update update;
  const auto report = [&](const v1::Progress& progress) {
    *update.mutable_progress() = progress;
    socket.SendMessage(update).IgnoreError();
  };
  Module module;
  absl::StatusOr<worker::Result> result = DoJob(job, targets, nullptr, report, module);
  if (!result.ok()) return SendError(socket, result.status());
  *update.mutable_result() = *std::move(result);
  if (update.ByteSizeLong() > kMaxMessageBytes) {
    return SendError(socket, absl::ResourceExhaustedError("the compile's result is over 2 GiB"));
  }
  return socket.SendMessage(update);
}

absl::Status Serve(Socket& socket) {
  prctl(PR_SET_NAME, "hlod-worker");
  // If the machine runs out of memory, the kernel should take a worker and not the daemon.
  WriteFile("/proc/self/oom_score_adj", "1000").IgnoreError();
  // The next compile reuses what this one frees, without a page fault.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);

  HostDevice no_memory(0, 0);
  HLOD_ASSIGN_OR_RETURN(const auto targets, BuiltinTargets(no_memory, "", GpuUse::kCompileOnly));
  WarmUpCompilers();
  HLOD_RETURN_IF_ERROR(EnterSandbox());
  HLOD_RETURN_IF_ERROR(socket.SendFrame(""));
  while (true) HLOD_RETURN_IF_ERROR(ServeJob(socket, *targets));
}

}  // namespace

void WorkerMain() {
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverity::kFatal);  // The daemon's log has a format.
  Socket socket(STDIN_FILENO);
  // A compile does not look at the socket, so this is what ends it if the daemon dies.
  std::thread([&] {
    while (!socket.IsClosedByPeer(absl::Hours(1))) {
    }
    _exit(0);
  }).detach();
  SendError(socket, Serve(socket)).IgnoreError();
  _exit(1);
}

}  // namespace hlod
