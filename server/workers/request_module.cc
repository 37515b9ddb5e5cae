#include "server/workers/request_module.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "client_libs/cpp/module_bytes.h"
#include "compiler/base/status_macros.h"
#include "compiler/hlo/text/parser.h"
#include "compiler/hlo/wire/import.h"
#include "compiler/stablehlo/read.h"
#include "google/protobuf/arena.h"

namespace hlod {
namespace {

template <typename Request>
absl::StatusOr<Module> ReadModule(const Request& request, const ModuleLimits& limits,
                                  const CancelFlag* cancel) {
  const std::string& bytes = ModuleBytes(request);
  if (request.has_stablehlo() ||
      (request.has_hlo_text() ? IsMlirText(bytes) : IsMlirBytecode(bytes)))
    return ReadStablehlo(bytes, limits, cancel);
  if (request.has_hlo_text()) return ParseModule(bytes, limits, cancel);
  if (!request.has_hlo_proto()) return absl::InvalidArgumentError("the request holds no module");
  google::protobuf::Arena arena;
  auto* proto = google::protobuf::Arena::Create<xla::HloModuleProto>(&arena);
  if (!proto->ParseFromString(bytes)) {
    if (IsMlirText(bytes)) return ReadStablehlo(bytes, limits, cancel);
    return absl::InvalidArgumentError("the module is not a serialized HloModuleProto");
  }
  return ImportModule(*proto, limits, cancel);
}

absl::Status CheckNesting(const Module& module, int64_t limit) {
  if (limit >= kMaxCallDepth) return absl::OkStatus();  // The verifier has checked that one.
  absl::flat_hash_map<const Computation*, int64_t> depths;
  for (const Computation* computation : module.PostOrder()) {
    int64_t depth = 0;
    for (const Instruction* instruction : computation->instructions()) {
      for (const Computation* callee : instruction->called) {
        depth = std::max(depth, depths[callee] + 1);
      }
      if (depth <= limit) continue;
      return absl::ResourceExhaustedError(absl::StrCat(
          instruction->name, ": computations are nested deeper than the limit of ", limit));
    }
    depths[computation] = depth;
  }
  return absl::OkStatus();
}

// Adds them in the order of the arguments, so that the request's order does not affect the key.
absl::Status AddDonations(absl::Span<const uint32_t> arguments, Module& module) {
  if (arguments.empty()) return absl::OkStatus();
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

}  // namespace

absl::StatusOr<Module> ModuleOfRequest(const v1::CompileRequest& request,
                                       const RequestLimits& limits, const CancelFlag* cancel) {
  HLOD_ASSIGN_OR_RETURN(Module module, ReadModule(request, limits.module, cancel));
  HLOD_RETURN_IF_ERROR(CheckCancelled(cancel));
  HLOD_RETURN_IF_ERROR(CheckNesting(module, limits.max_nesting));
  HLOD_RETURN_IF_ERROR(AddDonations(request.donate(), module));
  return module;
}

absl::StatusOr<Module> ModuleOfRequest(const v1::InferValuesRequest& request,
                                       const RequestLimits& limits) {
  HLOD_ASSIGN_OR_RETURN(Module module, ReadModule(request, limits.module, nullptr));
  HLOD_RETURN_IF_ERROR(CheckNesting(module, limits.max_nesting));
  return module;
}

std::vector<int64_t> FirstArguments(const Module& module) {
  std::vector<int64_t> first = {0};
  for (const Instruction* parameter : module.entry()->Parameters()) {
    first.push_back(first.back() + parameter->shape.leaf_count());
  }
  return first;
}

}  // namespace hlod
