// What the commands show of a compile or a run.

#ifndef HLOD_SERVER_CLI_REPORT_H_
#define HLOD_SERVER_CLI_REPORT_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "compiler/hlo/literal.h"
#include "protos/service.pb.h"

namespace hlod::cli {

// One line with the shape and the elements. Of a large array it shows the first and the last few.
std::string DescribeValue(const Literal& value);

// Lines with the time that the client waited, the phases and the statistics.
std::string DescribeCompile(const v1::CompileResponse& response, absl::Duration elapsed);

// A table of the steps, the slowest first.
std::string DescribeProfile(std::vector<v1::ProfileStep> steps);

// Does nothing if the response has no dumps.
absl::Status WriteDumps(const v1::CompileResponse& response, const std::filesystem::path& folder);

}  // namespace hlod::cli

#endif  // HLOD_SERVER_CLI_REPORT_H_
