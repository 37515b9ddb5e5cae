#include "server/base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/random/random.h"
#include "absl/strings/str_cat.h"

namespace hlod {
namespace {

absl::Status Failure(std::string_view action, const std::filesystem::path& path, int error) {
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", action, " ", path.native()));
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return Failure("read", path, errno);
  const absl::Cleanup closer = [file] { close(file); };
  std::string contents;
  if (struct stat status; fstat(file, &status) == 0) contents.reserve(status.st_size);
  std::array<char, 1 << 16> chunk;
  while (const ssize_t count = read(file, chunk.data(), chunk.size())) {
    if (count < 0) return Failure("read", path, errno);
    contents.append(chunk.data(), count);
  }
  return contents;
}

absl::Status WriteFile(const std::filesystem::path& path, std::string_view contents) {
  std::FILE* file = std::fopen(path.c_str(), "we");
  if (file == nullptr) return Failure("write", path, errno);
  const bool written = std::fwrite(contents.data(), 1, contents.size(), file) == contents.size();
  return std::fclose(file) == 0 && written ? absl::OkStatus() : Failure("write", path, errno);
}

absl::Status ReplaceFile(const std::filesystem::path& path, std::string_view contents) {
  const std::string partial =
      absl::StrCat(path.native(), ".", absl::Hex(absl::Uniform<uint64_t>(absl::BitGen())), ".part");
  absl::Status status = WriteFile(partial, contents);
  if (status.ok() && std::rename(partial.c_str(), path.c_str()) != 0) {
    status = Failure("replace", path, errno);
  }
  if (!status.ok()) unlink(partial.c_str());
  return status;
}

absl::Status AboutFile(const std::filesystem::path& path, const absl::Status& error) {
  return {error.code(), absl::StrCat(path.native(), ": ", error.message())};
}

absl::Status MakeFolder(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  return error ? Failure("create", path, error.value()) : absl::OkStatus();
}

absl::Status MakePrivateFolder(const std::filesystem::path& path) {
  std::error_code error;
  if (std::filesystem::create_directories(path, error)) {
    std::filesystem::permissions(path, std::filesystem::perms::owner_all, error);
  }
  return error ? Failure("create", path, error.value()) : absl::OkStatus();
}

}  // namespace hlod
