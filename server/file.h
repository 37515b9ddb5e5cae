#ifndef HLOD_SERVER_FILE_H_
#define HLOD_SERVER_FILE_H_

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace hlod {

// Each error names the path and the system's reason.

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path);
absl::Status WriteFile(const std::filesystem::path& path, std::string_view contents);

// Readers see the old file or the whole new one, even if this process is killed. Nothing is synced,
// so after a power failure they may see a part.
absl::Status ReplaceFile(const std::filesystem::path& path, std::string_view contents);

// Makes the missing parents too. If `path` itself is new, it is closed to other users.
absl::Status MakePrivateFolder(const std::filesystem::path& path);

}  // namespace hlod

#endif  // HLOD_SERVER_FILE_H_
