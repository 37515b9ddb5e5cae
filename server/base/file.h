#ifndef HLOD_SERVER_BASE_FILE_H_
#define HLOD_SERVER_BASE_FILE_H_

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

// These make the missing parents too. A new private folder is closed to other users.
absl::Status MakeFolder(const std::filesystem::path& path);
absl::Status MakePrivateFolder(const std::filesystem::path& path);

// Puts the path before an error about a file's contents.
absl::Status AboutFile(const std::filesystem::path& path, const absl::Status& error);

}  // namespace hlod

#endif  // HLOD_SERVER_BASE_FILE_H_
