// Collectives and Shardy's operations, as they are on one device.

#include <utility>

#include "compiler/base/status_macros.h"
#include "compiler/stablehlo/translate/rules.h"
#include "compiler/stablehlo/translate/translator.h"

namespace hlod::stablehlo {
namespace {

using enum Opcode;

absl::Status SeveralDevices() {
  return absl::UnimplementedError("programs over several devices are not supported");
}

// Groups that are named by the axes of a mesh are of one device if all meshes are.
absl::Status ReadGroups(Site& site, Instruction& collective) {
  const bool are_pairs = collective.opcode == kCollectivePermute;
  const char* name = are_pairs ? "source_target_pairs" : "replica_groups";
  if (const mlir::Attribute* groups = site.Find(name);
      groups != nullptr && groups->kind == mlir::Attribute::Kind::kOpaque) {
    return site.translator.has_several_devices() ? SeveralDevices() : absl::OkStatus();
  }
  const Dims devices = site.Ints(name);
  if (!site.status().ok() || devices.size() > (are_pairs ? 2 : 1)) return SeveralDevices();
  if (!devices.empty()) collective.mutable_attributes().groups = {devices};
  return absl::OkStatus();
}

Translated Collective(Site& site, Opcode opcode) {
  Instruction collective = Draft(site, opcode);
  if (site.translator.has_several_devices()) return SeveralDevices();
  HLOD_RETURN_IF_ERROR(ReadGroups(site, collective));
  if (site.Flag("has_dynamic_root"))
    return absl::UnimplementedError("a dynamic root is not supported");
  if (opcode == kAllGather) collective.dimensions = {site.Int("all_gather_dim")};
  if (opcode == kReduceScatter) collective.dimensions = {site.Int("scatter_dimension")};
  if (opcode == kAllToAll) {
    collective.dimensions = {site.Int("split_dimension")};
    site.Find("concat_dimension");
    if (site.Int("split_count") != 1) return SeveralDevices();
  }
  return Finish(site, std::move(collective));
}

void IgnoreShardings(Site& site) {
  for (const mlir::NamedAttribute& each : site.op.attributes) site.Find(each.name);
}

Translated Annotation(Site& site, Opcode /*opcode*/) {
  IgnoreShardings(site);
  return site.result_count() == 0 ? Values() : site.operands;
}

Translated Nested(Site& site, Opcode /*opcode*/) {
  if (site.op.name == "sdy.manual_computation" && site.translator.has_several_devices())
    return SeveralDevices();
  if (site.op.regions.size() != 1) return absl::InvalidArgumentError("it needs one region");
  IgnoreShardings(site);
  return site.translator.Inline(site.op.regions[0], site.builder, site.operands, {});
}

constexpr Rule kRules[] = {
    {"stablehlo.all_gather", Collective, kAllGather},
    {"stablehlo.all_reduce", Collective, kAllReduce},
    {"stablehlo.all_to_all", Collective, kAllToAll},
    {"stablehlo.collective_broadcast", Collective, kCollectiveBroadcast},
    {"stablehlo.collective_permute", Collective, kCollectivePermute},
    {"stablehlo.reduce_scatter", Collective, kReduceScatter},
    {"sdy.manual_computation", Nested},
    {"sdy.named_computation", Nested},
    {"sdy.propagation_barrier", Annotation},
    {"sdy.reshard", Annotation},
    {"sdy.sharding_constraint", Annotation},
    {"sdy.sharding_group", Annotation},
    // An artifact has these between VHLO's types and those of Shardy's operations.
    {"builtin.unrealized_conversion_cast", Annotation}};

}  // namespace

absl::Span<const Rule> CollectiveRules() { return kRules; }

}  // namespace hlod::stablehlo
