#include "client_libs/pjrt/private_daemon.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <string>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "client_libs/pjrt/daemon.h"
#include "client_libs/pjrt/hooks.h"
#include "compiler/base/status_macros.h"

namespace hlod::pjrt {
namespace {

struct Process {
  pid_t id = 0;
  std::string address;
};

// The wheel has it below the plugin, and the archive beside the plugin's folder. Or else it is on
// PATH.
std::string FindCommand() {
  Dl_info plugin = {};
  dladdr(reinterpret_cast<const void*>(&FindCommand), &plugin);
  for (const char* place : {"bin/hlod", "../bin/hlod"}) {
    const std::filesystem::path path =
        std::filesystem::path(plugin.dli_fname).parent_path() / place;
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return "hlod";
}

// The daemon prints its address, and ends when its input does. Nothing closes our end of that.
absl::StatusOr<Process> Start() {
  int lifeline[2];
  int greeting[2];
  if (pipe2(lifeline, O_CLOEXEC) != 0 || pipe2(greeting, O_CLOEXEC) != 0) {
    return absl::ErrnoToStatus(errno, "cannot make a pipe to a private daemon");
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, lifeline[0], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, greeting[1], STDOUT_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);  // Ctrl-C is for the program.
  const std::string command = FindCommand();
  // With the longest lease, a program that is suspended keeps its arrays.
  const char* arguments[] = {command.c_str(), "serve",           "--private", "--log-level",
                             "error",         "--lease-seconds", "1e6",       nullptr};
  Process process;
  const int error = posix_spawnp(&process.id, command.c_str(), &actions, &attributes,
                                 const_cast<char**>(arguments), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  close(lifeline[0]);
  close(greeting[1]);
  for (char c = 0; TEMP_FAILURE_RETRY(read(greeting[0], &c, 1)) == 1 && c != '\n';)
    process.address += c;
  close(greeting[0]);
  if (!process.address.empty()) return process;
  close(lifeline[1]);
  if (error != 0) {
    return absl::UnavailableError(
        absl::StrCat("HLOD_SERVER names no daemon, and `", command,
                     "` cannot be started: ", std::generic_category().message(error)));
  }
  waitpid(process.id, nullptr, 0);
  return absl::UnavailableError(
      absl::StrCat("the private daemon, ", command, ", ended and wrote why to stderr"));
}

absl::StatusOr<std::string> AddressOfOwnDaemon() {
  static absl::Mutex mutex(absl::kConstInit);
  static absl::NoDestructor<Process> process;
  const absl::MutexLock lock(mutex);
  if (process->address.empty() || waitpid(process->id, nullptr, WNOHANG) != 0) {
    HLOD_ASSIGN_OR_RETURN(*process, Start());
  }
  return process->address;
}

}  // namespace

// The Python package shares its own with hlod.connect().
absl::StatusOr<client::Client> ConnectToPrivateDaemon(std::string_view cause) {
  HLOD_ASSIGN_OR_RETURN(const std::string address,
                        HasHooks() ? AskForPrivateDaemon(cause) : AddressOfOwnDaemon());
  return client::Client::Connect(address, {.retry_for = kPatienceWithDaemon});
}

}  // namespace hlod::pjrt
