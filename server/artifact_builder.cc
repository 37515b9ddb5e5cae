#include "server/artifact_builder.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backends/artifact/array_shape.h"
#include "compiler/base/status_macros.h"
#include "compiler/hlo/import.h"
#include "compiler/hlo/parser.h"
#include "google/protobuf/arena.h"

namespace hlod {
namespace {

// For each parameter, the position of its first leaf among all arguments; then their count.
std::vector<int64_t> FirstArguments(const Module& module) {
  std::vector<int64_t> first = {0};
  for (const Instruction* parameter : module.entry()->Parameters()) {
    first.push_back(first.back() + parameter->shape.leaf_count());
  }
  return first;
}

absl::StatusOr<Module> ReadModule(const v1::CompileRequest& request, const ModuleLimits& limits) {
  if (request.has_hlo_text()) return ParseModule(request.hlo_text(), limits);
  if (!request.has_hlo_proto()) return absl::InvalidArgumentError("the request holds no module");
  google::protobuf::Arena arena;
  auto* proto = google::protobuf::Arena::Create<xla::HloModuleProto>(&arena);
  if (!proto->ParseFromString(request.hlo_proto())) {
    return absl::InvalidArgumentError("the module is not a serialized HloModuleProto");
  }
  return ImportModule(*proto, limits);
}

// Adds them in the order of the arguments, so that the request's order does not affect the key.
absl::Status AddDonations(absl::Span<const uint32_t> arguments, Module& module) {
  const std::vector<int64_t> first = FirstArguments(module);
  std::vector<bool> is_new(first.back());
  for (const uint32_t argument : arguments) {
    if (argument >= is_new.size()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "cannot donate argument ", argument, ": the module takes ", is_new.size(), " arguments"));
    }
    is_new[argument] = true;
  }
  for (const Donation& donation : module.donations()) {
    is_new[first[donation.parameter] + donation.parameter_leaf] = false;
  }
  for (int64_t parameter = 0; parameter + 1 < first.size(); ++parameter) {
    for (int64_t argument = first[parameter]; argument < first[parameter + 1]; ++argument) {
      if (!is_new[argument]) continue;
      module.mutable_donations().push_back({parameter, argument - first[parameter]});
    }
  }
  return absl::OkStatus();
}

v1::Signature SignatureOf(const Computation& entry) {
  v1::Signature signature;
  for (const Instruction* parameter : entry.Parameters()) {
    for (const Shape& leaf : parameter->shape.Leaves()) {
      *signature.add_arguments() = ExportArrayShape(leaf);
    }
  }
  for (const Shape& leaf : entry.root()->shape.Leaves()) {
    *signature.add_results() = ExportArrayShape(leaf);
  }
  return signature;
}

v1::CompileStatistics StatisticsOf(const CompiledProgram& compiled) {
  v1::CompileStatistics statistics;
  statistics.set_temp_bytes(compiled.temp_bytes);
  statistics.set_copies(compiled.copies);
  statistics.set_kernels(compiled.kernels);
  statistics.set_compiled_kernels(compiled.compiled_kernels);
  for (const PhaseTime& time : compiled.phases) {
    v1::CompileStatistics::Phase* phase = statistics.add_phases();
    phase->set_name(time.name);
    phase->set_seconds(time.seconds);
  }
  return statistics;
}

}  // namespace

absl::StatusOr<Module> ModuleOfRequest(const v1::CompileRequest& request,
                                       const ModuleLimits& limits) {
  HLOD_ASSIGN_OR_RETURN(Module module, ReadModule(request, limits));
  HLOD_RETURN_IF_ERROR(AddDonations(request.donate(), module));
  return module;
}

absl::StatusOr<v1::Artifact> BuildArtifact(Module module, const Target& target,
                                           const CompileOptions& options) {
  v1::Artifact artifact;
  artifact.set_target(target.name);
  artifact.set_architecture(options.architecture);
  *artifact.mutable_signature() = SignatureOf(*module.entry());
  const std::vector<int64_t> first = FirstArguments(module);

  module.NumberOrigins();
  HLOD_ASSIGN_OR_RETURN(CompiledProgram compiled, target.compile(std::move(module), options));
  for (const Donation& donation : compiled.aliases) {
    v1::Signature::Alias* alias = artifact.mutable_signature()->add_aliases();
    alias->set_argument(first[donation.parameter] + donation.parameter_leaf);
    alias->set_result(donation.result_leaf);
  }
  *artifact.mutable_statistics() = StatisticsOf(compiled);
  artifact.set_program(std::move(compiled.program));
  return artifact;
}

}  // namespace hlod
