#include <filesystem>
#include <iostream>

#include "absl/time/clock.h"
#include "compiler/base/status_macros.h"
#include "server/base/file.h"
#include "server/base/size_text.h"
#include "server/cli/commands.h"
#include "server/cli/endpoint.h"
#include "server/cli/module_file.h"
#include "server/cli/report.h"

namespace hlod::cli {

absl::Status Compile(const CompileFlags& flags) {
  std::filesystem::path output = flags.output;
  if (output.empty()) {
    if (flags.module.path == "-") return absl::InvalidArgumentError("name the artifact with -o");
    output = std::filesystem::path(flags.module.path).filename().replace_extension(".hlod");
  }
  HLOD_ASSIGN_OR_RETURN(ModuleFile file, ReadModuleFile(flags.module.path));
  ApplyFlags(flags.module, file.request);
  if (!flags.architecture.empty()) file.request.set_architecture(flags.architecture);
  file.request.set_return_artifact(true);

  HLOD_ASSIGN_OR_RETURN(Endpoint endpoint, Connect(flags.module.endpoint));
  const absl::Time start = absl::Now();
  const auto response = endpoint.client.Compile(file.request, CompileOptionsOf(flags.module));
  if (!response.ok()) return AboutFile(flags.module.path, response.status());
  std::cout << DescribeCompile(*response, absl::Now() - start);
  HLOD_RETURN_IF_ERROR(WriteDumps(*response, flags.module.dump_folder));
  HLOD_RETURN_IF_ERROR(WriteFile(output, response->artifact()));
  std::cout << "artifact: " << output.native() << ", "
            << DescribeBytes(std::ssize(response->artifact())) << ", key " << response->key()
            << "\n";
  return absl::OkStatus();
}

}  // namespace hlod::cli
