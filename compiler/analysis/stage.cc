#include "compiler/analysis/stage.h"

#include <algorithm>

#include "compiler/rewrite/patterns.h"

namespace hlod {

const Dims& LeafSizes(const Instruction& instruction) {
  const Shape* shape = &instruction.shape;
  while (shape->is_tuple() && !shape->elements().empty()) shape = &shape->element(0);
  return shape->dims();
}

StageKind StageKindOf(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kDynamicUpdateSlice:
    case Opcode::kScatter:
      return StageKind::kUpdate;
    case Opcode::kConcatenate:
      return StageKind::kConcatenate;
    case Opcode::kReduce:
      return TermCount(instruction) > kMaxUnrolledTerms ? StageKind::kReduce : StageKind::kMap;
    case Opcode::kReduceWindow: {
      const std::optional<Cumulative> scan = AsCumulative(instruction);
      const bool scans = scan && TermCount(instruction) > kMaxUnrolledTerms;
      return scans ? StageKind::kScan : StageKind::kMap;
    }
    default:
      return StageKind::kMap;
  }
}

std::vector<const Instruction*> OutputsOf(const Computation& fused) {
  const Instruction* root = fused.root();
  if (root->opcode != Opcode::kTuple) return {root};
  return {root->operands.begin(), root->operands.end()};
}

Stage AnalyzeStage(const Computation& fused) {
  Stage stage = {.outputs = OutputsOf(fused)};
  for (const Instruction* each : fused.instructions()) {
    const StageKind kind = StageKindOf(*each);
    if (kind == StageKind::kMap || kind == StageKind::kConcatenate) continue;
    stage.kind = kind;
    stage.heroes.push_back(each);
  }
  if (stage.heroes.empty() && fused.root()->opcode == Opcode::kConcatenate) {
    stage.kind = StageKind::kConcatenate;
    stage.heroes = {fused.root()};
  }
  return stage;
}

bool PollsCancelFlag(const Instruction& instruction) {
  return instruction.opcode == Opcode::kWhile ||
         std::ranges::any_of(instruction.called, [](const Computation* callee) {
           return std::ranges::any_of(callee->callers_and_effects(),
                                      [](auto* each) { return PollsCancelFlag(*each); });
         });
}

int64_t ElementsWritten(const Stage& stage) {
  if (stage.kind != StageKind::kUpdate) return stage.outputs[0]->shape.element_count();
  const Instruction& hero = *stage.heroes[0];
  return (hero.opcode == Opcode::kScatter ? hero.operands.back() : hero.operand(1))
      ->shape.element_count();
}

double EstimateWork(const Instruction& instruction, const PassTuning::Costs& costs) {
  const auto elements = static_cast<double>(ElementCount(instruction));
  auto for_each_element = [&](int64_t work) { return elements * static_cast<double>(work); };
  if (IsElementwise(instruction.opcode))
    return for_each_element(IsCostly(instruction.opcode) ? costs.costly_work : 1);
  switch (instruction.opcode) {
    case Opcode::kFusion: {
      double work = 0;
      for (const Instruction* each : instruction.called[0]->instructions()) {
        work += EstimateWork(*each, costs);
      }
      return work + elements;
    }
    case Opcode::kDot:
      return for_each_element(TermCount(instruction)) /
             static_cast<double>(costs.products_per_work);
    case Opcode::kReduceWindow:
      if (StageKindOf(instruction) == StageKind::kScan) return for_each_element(costs.scan_work);
      [[fallthrough]];
    case Opcode::kReduce:
    case Opcode::kConvolution:
      return for_each_element(TermCount(instruction));
    case Opcode::kGather:
    case Opcode::kTranspose:
      return for_each_element(costs.scattered_work);
    default:
      return 0;
  }
}

int64_t CodeSizeOf(const Instruction& fusion, const PassTuning::Costs& costs) {
  int64_t size = 0;
  for (const Instruction* each : fusion.called[0]->instructions())
    size += IsCostly(each->opcode) ? costs.costly_code_size : 1;
  return size;
}

}  // namespace hlod
