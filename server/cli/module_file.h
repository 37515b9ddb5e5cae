#ifndef HLOD_SERVER_CLI_MODULE_FILE_H_
#define HLOD_SERVER_CLI_MODULE_FILE_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/hlo/literal.h"
#include "protos/service.pb.h"

namespace hlod::cli {

struct ModuleFile {
  v1::CompileRequest request;  // Only its module is set.

  // The leaves that a snapshot recorded.
  bool is_snapshot = false;
  std::vector<Literal> arguments;
  std::optional<std::vector<Literal>> results;
};

// Reads StableHLO, HLO text, or an HloModuleProto, HloProto or HloSnapshot in binary or text
// format. The contents tell which, not the name. "-" is the standard input. The module is not
// verified.
absl::StatusOr<ModuleFile> ReadModuleFile(const std::string& path);

// Its two halves, for a command that takes artifacts too.
absl::StatusOr<std::string> ReadFileOrInput(const std::string& path);
absl::StatusOr<ModuleFile> ParseModuleFile(const std::string& path, std::string_view bytes);

// Whether a file is meant as an artifact, though it may be damaged.
bool IsArtifactFile(std::string_view path, std::string_view bytes);

}  // namespace hlod::cli

#endif  // HLOD_SERVER_CLI_MODULE_FILE_H_
