#include "server/workers/sandbox.h"

#include <sched.h>
#include <seccomp.h>
#include <unistd.h>

#include <cerrno>
#include <memory>

namespace hlod {
namespace {

// By name, since the headers that we build with are older than some of these.
constexpr const char* kAllowed[] = {
    // Open descriptors.
    "read", "write", "writev", "recvfrom", "sendmsg", "poll", "fstat", "close",
    // Memory.
    "brk", "mmap", "munmap", "mremap", "mprotect", "madvise",
    // Threads.
    "futex", "set_robust_list", "rseq", "sched_yield", "sched_getaffinity", "getcpu", "gettid",
    "getpid", "exit", "exit_group", "sched_getparam", "sched_getscheduler",
    // Signals.
    "rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigaltstack", "restart_syscall",
    // Time and chance.
    "clock_gettime", "gettimeofday", "nanosleep", "clock_nanosleep", "getrusage", "getrandom"};

}  // namespace

absl::Status EnterSandbox() {
  const std::unique_ptr<void, decltype(&seccomp_release)> owner(seccomp_init(SCMP_ACT_ERRNO(EPERM)),
                                                                seccomp_release);
  scmp_filter_ctx filter = owner.get();
  int result = seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
  const auto then = [&](int next) { result = result != 0 ? result : next; };
  // Some kernels would otherwise turn speculative store bypass off, which slows the compiler.
  then(seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1));
  for (const char* name : kAllowed) {
    then(seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(name), 0));
  }

  // Threads, but no processes. A filter cannot see clone3's flags; on ENOSYS, glibc uses clone.
  const scmp_arg_cmp is_thread{0, SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD};
  then(seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1, &is_thread));
  then(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), seccomp_syscall_resolve_name("clone3"), 0));

  // For abort.
  const scmp_arg_cmp is_self{0, SCMP_CMP_EQ, static_cast<scmp_datum_t>(getpid())};
  then(seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, SCMP_SYS(tgkill), 1, &is_self));

  if (result == 0) result = seccomp_load(filter);
  return absl::ErrnoToStatus(-result, "cannot install the worker's seccomp filter");
}

}  // namespace hlod
