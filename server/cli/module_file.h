#ifndef HLOD_SERVER_CLI_MODULE_FILE_H_
#define HLOD_SERVER_CLI_MODULE_FILE_H_

#include <optional>
#include <string>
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

// Reads HLO text, or an HloModuleProto, HloProto or HloSnapshot in binary or text format. The
// contents tell which, not the name. "-" is the standard input. The module is not verified.
absl::StatusOr<ModuleFile> ReadModuleFile(const std::string& path);

}  // namespace hlod::cli

#endif  // HLOD_SERVER_CLI_MODULE_FILE_H_
