#include <algorithm>
#include <filesystem>
#include <iostream>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "backends/artifact/array_shape.h"
#include "compiler/base/status_macros.h"
#include "server/cli/commands.h"
#include "server/cli/endpoint.h"
#include "server/cli/module_file.h"
#include "server/cli/npy.h"
#include "server/cli/report.h"
#include "server/cli/sample_values.h"
#include "server/file.h"

namespace hlod::cli {
namespace {

// Tokens hold nothing, so they take no file.
absl::StatusOr<std::vector<Literal>> ReadInputs(const std::vector<std::string>& paths,
                                                const std::vector<Shape>& shapes) {
  const auto arrays = std::ranges::count_if(shapes, &Shape::is_array);
  if (std::ssize(paths) != arrays) {
    return absl::InvalidArgumentError(
        absl::StrCat("the module takes ", arrays, " arrays, ", Shape::Tuple(shapes).ToString(),
                     ", and got ", paths.size(), "; give a .npy file for each, or --random"));
  }
  std::vector<Literal> values;
  auto path = paths.begin();
  for (const Shape& shape : shapes) {
    if (shape.is_token()) {
      values.emplace_back(shape);
      continue;
    }
    HLOD_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(*path));
    absl::StatusOr<Literal> value = ParseNpy(bytes, shape.type());
    if (!value.ok()) return AboutFile(*path, value.status());
    values.push_back(*std::move(value));
    ++path;
  }
  return values;
}

bool UsesSnapshot(const RunFlags& flags, const ModuleFile& file) {
  return file.is_snapshot && flags.inputs.empty() && !flags.random_inputs;
}

absl::StatusOr<std::vector<Literal>> ChooseInputs(const RunFlags& flags, const ModuleFile& file,
                                                  const v1::Signature& signature) {
  if (UsesSnapshot(flags, file)) return file.arguments;
  HLOD_ASSIGN_OR_RETURN(const std::vector<Shape> shapes, ImportArrayShapes(signature.arguments()));
  if (!flags.random_inputs) return ReadInputs(flags.inputs, shapes);
  std::mt19937_64 generator(flags.seed);
  std::vector<Literal> values;
  values.reserve(shapes.size());
  for (const Shape& shape : shapes) values.push_back(RandomValue(shape, generator));
  return values;
}

absl::Status CompareWithSnapshot(const std::vector<Literal>& results,
                                 const std::vector<Literal>& recorded, double tolerance) {
  if (results.size() != recorded.size()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the module gives ", results.size(), " results, and the snapshot has ", recorded.size()));
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (const auto difference = Difference(results[i], recorded[i], tolerance)) {
      return absl::FailedPreconditionError(
          absl::StrCat("result ", i, " does not match the snapshot: ", *difference));
    }
  }
  std::cerr << "The results match the snapshot.\n";
  return absl::OkStatus();
}

absl::Status SaveResults(const std::vector<Literal>& results, const std::filesystem::path& folder) {
  HLOD_RETURN_IF_ERROR(MakeFolder(folder));
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].shape().is_token()) continue;
    HLOD_RETURN_IF_ERROR(WriteFile(folder / absl::StrCat(i, ".npy"), FormatNpy(results[i])));
  }
  return absl::OkStatus();
}

// Runs the program again, for --repeat and --profile.
absl::Status Measure(const RunFlags& flags, client::Client& client,
                     const client::Executable& executable,
                     const std::vector<client::Buffer>& arguments,
                     const client::ExecuteOptions& options) {
  std::vector<double> times;
  for (int i = 0; i < flags.repeat; ++i) {
    const absl::Time start = absl::Now();
    HLOD_RETURN_IF_ERROR(client.Execute(executable, arguments, options).status());
    times.push_back(absl::ToDoubleMilliseconds(absl::Now() - start));
  }
  if (!times.empty()) {
    std::ranges::sort(times);
    std::cerr << absl::StrFormat("run: best %.3f ms, median %.3f ms of %d\n", times.front(),
                                 times[times.size() / 2], times.size());
  }
  if (flags.profile) {
    std::vector<v1::ProfileStep> profile;
    HLOD_RETURN_IF_ERROR(client.Execute(executable, arguments, options, &profile).status());
    std::cerr << DescribeProfile(std::move(profile));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Run(const RunFlags& flags) {
  HLOD_ASSIGN_OR_RETURN(ModuleFile file, ReadModuleFile(flags.module.path));
  ApplyFlags(flags.module, file.request);
  HLOD_ASSIGN_OR_RETURN(Endpoint endpoint, Connect(flags.module.endpoint));
  client::Client& client = endpoint.client;

  const absl::Time start = absl::Now();
  const auto executable = client.Load(std::move(file.request), CompileOptionsOf(flags.module));
  if (!executable.ok()) return AboutFile(flags.module.path, executable.status());
  if (flags.repeat > 0) std::cerr << DescribeCompile(executable->info(), absl::Now() - start);
  HLOD_RETURN_IF_ERROR(WriteDumps(executable->info(), flags.module.dump_folder));

  HLOD_ASSIGN_OR_RETURN(const std::vector<Literal> inputs,
                        ChooseInputs(flags, file, executable->info().signature()));
  std::vector<client::Buffer> arguments;
  for (const Literal& input : inputs) {
    HLOD_ASSIGN_OR_RETURN(client::Buffer buffer, client.Put(input));
    arguments.push_back(std::move(buffer));
  }
  client::ExecuteOptions options{.timeout = TimeoutOf(flags.module)};
  if (flags.repeat > 0 || flags.profile) {
    options.keep.resize(arguments.size());
    std::iota(options.keep.begin(), options.keep.end(), 0);
  }
  HLOD_ASSIGN_OR_RETURN(const auto outputs, client.Execute(*executable, arguments, options));
  std::vector<Literal> results;
  for (const client::Buffer& output : outputs) {
    HLOD_ASSIGN_OR_RETURN(results.emplace_back(), client.Get(output));
    std::cout << DescribeValue(results.back()) << "\n";
  }
  std::cout.flush();

  if (!flags.output_folder.empty()) HLOD_RETURN_IF_ERROR(SaveResults(results, flags.output_folder));
  HLOD_RETURN_IF_ERROR(Measure(flags, client, *executable, arguments, options));
  if (!UsesSnapshot(flags, file) || !file.results) return absl::OkStatus();
  return CompareWithSnapshot(results, *file.results, flags.tolerance);
}

}  // namespace hlod::cli
