#include "server/workers/sandbox.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

#include "gtest/gtest.h"

namespace hlod {
namespace {

// Exits with the number of the first expectation that fails.
[[noreturn]] void TryTheSandbox() {
  if (!EnterSandbox().ok()) _exit(1);
  if (socket(AF_INET, SOCK_STREAM, 0) != -1 || errno != EPERM) _exit(2);
  if (open("/dev/null", O_RDONLY) != -1 || errno != EPERM) _exit(3);
  if (fork() != -1) _exit(4);
  int code = 5;
  std::thread([&] { code = 0; }).join();
  _exit(code);
}

TEST(SandboxDeathTest, AllowsThreadsButNoSocketFileOrProcess) {
  EXPECT_EXIT(TryTheSandbox(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace hlod
