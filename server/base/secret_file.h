#ifndef HLOD_SERVER_BASE_SECRET_FILE_H_
#define HLOD_SERVER_BASE_SECRET_FILE_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace hlod {

struct SecretLine {
  // INVALID_ARGUMENT with the file's name and the line's number. It never quotes the line.
  absl::Status Fault(std::string_view cause) const;

  std::filesystem::path path;
  int number = 0;
  std::vector<std::string> words;  // At least one.
};

// The lines of a file of tokens or keys, without empty ones. A comment starts with a # that begins
// a line or stands alone, since a secret may hold one.
absl::StatusOr<std::vector<SecretLine>> ReadSecretLines(const std::filesystem::path& path);

}  // namespace hlod

#endif  // HLOD_SERVER_BASE_SECRET_FILE_H_
