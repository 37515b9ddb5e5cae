#include "compiler/analysis/lowered_form.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "compiler/analysis/call_graph.h"
#include "compiler/analysis/dataflow.h"
#include "compiler/analysis/library_calls.h"
#include "compiler/analysis/locality.h"
#include "compiler/analysis/stage.h"

namespace hlod {
namespace {

// Tells whether an instruction stands outside all kernels, so that it is a step of the program.
class Steps {
 public:
  explicit Steps(const Module& module) {
    for (const Computation* computation : ControlComputations(module)) {
      homes_.insert(computation->number());
      for (const Instruction* each : computation->callers_and_effects()) {
        if (IsTiledFusion(*each)) homes_.insert(each->called[0]->number());
      }
    }
  }

  bool Contains(const Instruction& instruction) const { return homes_.contains(instruction.home); }

 private:
  absl::flat_hash_set<int32_t> homes_;
};

bool NeedsKernel(const Instruction& instruction, const TargetDescription& target) {
  switch (instruction.opcode) {
    case Opcode::kBitcastConvert:
    case Opcode::kBroadcast:
    case Opcode::kDynamicSlice:
    case Opcode::kDynamicUpdateSlice:
    case Opcode::kGather:
    case Opcode::kIota:
    case Opcode::kMap:
    case Opcode::kPad:
    case Opcode::kReduce:
    case Opcode::kReduceWindow:
    case Opcode::kReverse:
    case Opcode::kScatter:
    case Opcode::kSlice:
    case Opcode::kTranspose:
      return true;
    case Opcode::kConvolution:
      return !target.library_takes(instruction);
    default:
      return IsElementwise(instruction.opcode) && instruction.opcode != Opcode::kCopy;
  }
}

std::string_view FaultOfStage(const Computation& fused) {
  const Stage stage = AnalyzeStage(fused);
  if (stage.outputs.empty()) return "it has no output";
  for (const Instruction* hero : stage.heroes) {
    const Instruction& first = *stage.heroes[0];
    if (hero == &first) continue;
    if (StageKindOf(first) != StageKind::kReduce || StageKindOf(*hero) != StageKind::kReduce)
      return "it holds two operations that each need a loop nest of their own";
    if (hero->dimensions != first.dimensions ||
        hero->operand(0)->shape.dims() != first.operand(0)->shape.dims())
      return "its reductions run over different axes";
    if (hero->pinned != first.pinned) return "only some of its reductions are pinned";
  }
  const Instruction& model = stage.heroes.empty() ? *stage.outputs[0] : *stage.heroes[0];
  for (const Instruction* output : stage.outputs) {
    const int64_t count = output->shape.element_count();
    const bool follows_terms =
        stage.kind == StageKind::kReduce && count == model.operand(0)->shape.element_count();
    if (count != ElementCount(model) && !follows_terms) return "its loops do not cover an output";
  }
  return {};
}

std::string_view FaultOfTiles(const Instruction& fusion) {
  const Tiling& tiling = fusion.attributes().tiling;
  if (tiling.count < 2) return "it has fewer than two tiles";
  if (!tiling.is_even() && (tiling.parts_per_tile() < 1 ||
                            tiling != Tiling::Uneven(tiling.parts(), tiling.parts_per_tile())))
    return "its tiles do not cover its parts";
  for (const Instruction* each : fusion.called[0]->instructions()) {
    if (each->opcode == Opcode::kParameter || OnlyForwards(*each)) continue;
    if (!IsLoopFusion(*each) && !IsMatrixProduct(*each))
      return "it holds an operation that cannot run on a tile";
    const Locality locality = LocalityOf(*each);
    if (locality.parts % tiling.parts() != 0) return "a result in it cannot be cut into its tiles";
    for (int64_t i = 0; i < each->operand_count(); ++i) {
      if (ProducerOf(each->operand(i))->opcode != Opcode::kParameter &&
          locality.operand_parts[i] % tiling.parts() != 0)
        return "an operation in it reads another tile than its own";
    }
  }
  return {};
}

}  // namespace

absl::Status VerifyEach(const Module& module,
                        absl::FunctionRef<std::string_view(const Instruction&)> fault_of) {
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* each : computation->instructions()) {
      const std::string_view fault = fault_of(*each);
      if (fault.empty()) continue;
      return absl::InternalError(absl::StrCat("instruction ", each->id, " (", NameOf(each->opcode),
                                              ") in ", computation->name(), ": ", fault));
    }
  }
  return absl::OkStatus();
}

absl::Status VerifyLibraryCalls(const Module& module, Opcode opcode,
                                absl::FunctionRef<bool(const Instruction&)> is_canonical) {
  const Steps steps(module);
  return VerifyEach(module, [&](const Instruction& each) -> std::string_view {
    if (each.opcode != opcode) return {};
    if (!steps.Contains(each)) return "a kernel cannot call a library";
    return is_canonical(each) ? "" : "no library takes it in this form";
  });
}

absl::Status VerifyStages(const Module& module, const TargetDescription& target) {
  const Steps steps(module);
  return VerifyEach(module, [&](const Instruction& each) -> std::string_view {
    if (!steps.Contains(each)) return {};
    if (NeedsKernel(each, target)) return "it is in no fusion";
    return IsLoopFusion(each) ? FaultOfStage(*each.called[0]) : "";
  });
}

absl::Status VerifyTiles(const Module& module, const TargetDescription& /*target*/) {
  absl::flat_hash_map<const Computation*, int> callers;
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* each : computation->callers_and_effects()) {
      for (const Computation* callee : each->called) ++callers[callee];
    }
  }
  return VerifyEach(module, [&](const Instruction& each) -> std::string_view {
    if (!IsTiledFusion(each)) return {};
    return callers[each.called[0]] > 1 ? "it shares its computation" : FaultOfTiles(each);
  });
}

}  // namespace hlod
