#include "client_libs/cpp/local_executable.h"

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <utility>

#include "absl/container/fixed_array.h"
#include "absl/strings/str_cat.h"
#include "backends/artifact/array_shape.h"
#include "backends/artifact/dynamic_shapes.h"
#include "backends/artifact/envelope.h"
#include "backends/cpu/runtime/cpu_executable.h"
#include "backends/cpu/runtime/isa.h"
#include "compiler/base/status_macros.h"

namespace hlod::client {

struct LocalExecutable::State {
  v1::Artifact info;
  std::unique_ptr<hlod::Executable> code;
  std::vector<Shape> arguments;
  std::vector<Shape> results;
  std::vector<Shape> code_results;
  bool has_dynamic_arguments = false;
};

namespace {

constexpr std::string_view kTarget = "cpu";

absl::StatusOr<cpu::Isa> LocalIsa() {
  const char* name = std::getenv("HLOD_CPU_ISA");
  if (name == nullptr || *name == '\0') return cpu::HostIsa();
  HLOD_ASSIGN_OR_RETURN(const cpu::Isa most, cpu::IsaNamed(name));
  return cpu::Isa{most.features & cpu::HostIsa().features, most.family};
}

absl::Status CheckRunsHere(const v1::Artifact& artifact) {
  if (artifact.target() != kTarget) {
    return absl::FailedPreconditionError(
        absl::StrCat("the artifact is for the target ", artifact.target(),
                     ", and only those for cpu run outside a daemon"));
  }
  HLOD_ASSIGN_OR_RETURN(const cpu::Isa most, LocalIsa());
  const absl::StatusOr<cpu::Isa> needed = cpu::IsaNamed(artifact.architecture());
  if (needed.ok() && most.Includes(*needed)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("the artifact needs a CPU with ", artifact.architecture(), ", and this one has ",
                   cpu::NameOf(most), "; compile the module again for ", cpu::NameOf(most)));
}

template <typename List>
List AddressesOf(absl::Span<const HostArray> arrays) {
  List addresses(arrays.size());
  std::ranges::transform(arrays, addresses.begin(), &HostArray::data);
  return addresses;
}

absl::Status Resize(DimSpan sizes, HostArray& array) {
  if (array.shape().dims() == sizes) return absl::OkStatus();
  HLOD_ASSIGN_OR_RETURN(array, HostArray::CopyOf(Resized(array.ToLiteral(), sizes)));
  return absl::OkStatus();
}

absl::Status Pad(absl::Span<const Shape> leaves, std::vector<HostArray>& arguments) {
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (leaves[i].is_static()) continue;
    HLOD_ASSIGN_OR_RETURN(HostArray sizes, HostArray::CopyOf(SizesLeafOf(arguments[i].shape())));
    arguments.push_back(std::move(sizes));
    HLOD_RETURN_IF_ERROR(Resize(leaves[i].dims(), arguments[i]));
  }
  return absl::OkStatus();
}

absl::Status Crop(absl::Span<const Shape> leaves, std::vector<HostArray>& results) {
  size_t next_sizes = leaves.size();
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (leaves[i].is_static()) continue;
    const Dims sizes = RealSizesOf(leaves[i], results[next_sizes++].ToLiteral());
    HLOD_RETURN_IF_ERROR(Resize(sizes, results[i]));
  }
  results.erase(results.begin() + std::ssize(leaves), results.end());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> LocalArchitecture() {
  HLOD_ASSIGN_OR_RETURN(const cpu::Isa isa, LocalIsa());
  return std::string(cpu::NameOf(isa));
}

absl::Status AskForLocalArtifact(v1::CompileRequest& request) {
  HLOD_ASSIGN_OR_RETURN(*request.mutable_architecture(), LocalArchitecture());
  request.set_target(kTarget);
  request.set_return_artifact(true);
  return absl::OkStatus();
}

absl::StatusOr<LocalExecutable> LocalExecutable::Load(std::string_view artifact) {
  auto state = std::make_shared<State>();
  HLOD_ASSIGN_OR_RETURN(state->info, OpenArtifact(artifact));
  HLOD_RETURN_IF_ERROR(CheckRunsHere(state->info));
  const std::unique_ptr<std::string> program(state->info.release_program());
  HLOD_ASSIGN_OR_RETURN(state->code, cpu::Load(program ? std::string_view(*program) : ""));
  state->info.mutable_statistics()->set_temp_bytes(state->code->temp_bytes());
  HLOD_ASSIGN_OR_RETURN(state->arguments, ImportArrayShapes(state->info.signature().arguments()));
  HLOD_ASSIGN_OR_RETURN(state->results, ImportArrayShapes(state->info.signature().results()));
  state->code_results = PaddedShapes(state->results);
  state->has_dynamic_arguments = !std::ranges::all_of(state->arguments, &Shape::is_static);
  return LocalExecutable(std::move(state));
}

const v1::Artifact& LocalExecutable::info() const { return state_->info; }
absl::Span<const Shape> LocalExecutable::argument_shapes() const { return state_->arguments; }
absl::Span<const Shape> LocalExecutable::result_shapes() const { return state_->results; }

absl::StatusOr<std::vector<HostArray>> LocalExecutable::Prepare(
    std::vector<HostArray>& arguments) const {
  const State& state = *state_;
  HLOD_RETURN_IF_ERROR(
      CheckArgumentShapes(state.arguments, arguments.size(),
                          [&](size_t i) -> const Shape& { return arguments[i].shape(); }));
  if (state.has_dynamic_arguments) HLOD_RETURN_IF_ERROR(Pad(state.arguments, arguments));

  std::vector<HostArray> results(state.code_results.size(), HostArray());
  for (const v1::Signature::Alias& alias : state.info.signature().aliases()) {
    if (const HostArray& argument = arguments[alias.argument()]; argument.IsOnlyOwner()) {
      results[alias.result()] = {state.code_results[alias.result()], argument.data_,
                                 argument.owner_};
    }
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].owner_ != nullptr) continue;
    HLOD_ASSIGN_OR_RETURN(results[i], HostArray::Allocate(state.code_results[i]));
  }
  return results;
}

absl::StatusOr<std::vector<HostArray>> LocalExecutable::Execute(std::vector<HostArray> arguments,
                                                                const RunOptions& options) const {
  HLOD_ASSIGN_OR_RETURN(std::vector<HostArray> results, Prepare(arguments));
  HLOD_RETURN_IF_ERROR(state_->code->Run(AddressesOf<absl::FixedArray<const void*, 32>>(arguments),
                                         AddressesOf<absl::FixedArray<void*, 32>>(results),
                                         options));
  if (results.size() > state_->results.size()) HLOD_RETURN_IF_ERROR(Crop(state_->results, results));
  return results;
}

absl::StatusOr<LocalExecutable::Started> LocalExecutable::Start(std::vector<HostArray> arguments,
                                                                RunQueue& queue,
                                                                RunQueue::Events after,
                                                                const RunOptions& options) const {
  Started started;
  if (state_->has_dynamic_arguments || state_->code_results.size() > state_->results.size()) {
    auto run = [&]() -> absl::Status {
      HLOD_ASSIGN_OR_RETURN(started.results, Execute(std::move(arguments), options));
      return absl::OkStatus();
    };
    started.done = queue.Add(run, std::move(after));
    HLOD_RETURN_IF_ERROR(started.done->Await());
    return started;
  }
  HLOD_ASSIGN_OR_RETURN(started.results, Prepare(arguments));
  auto inputs = AddressesOf<std::vector<const void*>>(arguments);
  auto keep = std::tuple(state_, std::move(arguments), started.results);
  started.done = state_->code->Start(
      std::move(inputs), AddressesOf<std::vector<void*>>(started.results), options, queue,
      std::move(after), std::make_shared<decltype(keep)>(std::move(keep)));
  return started;
}

absl::StatusOr<std::vector<Literal>> LocalExecutable::Execute(absl::Span<const Literal> arguments,
                                                              const RunOptions& options) const {
  std::vector<HostArray> copies;
  for (const Literal& argument : arguments) {
    HLOD_ASSIGN_OR_RETURN(HostArray copy, HostArray::CopyOf(argument));
    copies.push_back(std::move(copy));
  }
  HLOD_ASSIGN_OR_RETURN(const std::vector<HostArray> results, Execute(std::move(copies), options));
  std::vector<Literal> literals(results.size());
  std::ranges::transform(results, literals.begin(), &HostArray::ToLiteral);
  return literals;
}

}  // namespace hlod::client
