#include "compiler/passes/fusion/outline.h"

#include <memory>
#include <utility>

#include "compiler/analysis/stage.h"
#include "compiler/rewrite/builder.h"

namespace hlod {

void Outline(Module& module, Computation& computation, const std::vector<OutlineStep>& order,
             absl::FunctionRef<void(Instruction&)> on_fusion) {
  const std::vector<std::unique_ptr<Instruction>> old = computation.TakeInstructions();
  std::vector<Instruction*> outer_values(old.size());
  // By id: the value within a fusion, and that fusion's computation.
  std::vector<std::pair<Instruction*, const Computation*>> inner_values(old.size());
  Builder outer(computation);
  for (const auto& [instruction, group] : order) {
    if (instruction != nullptr) {
      Instruction::List operands;
      for (const Instruction* operand : instruction->operands) {
        operands.push_back(outer_values[operand->id]);
      }
      outer_values[instruction->id] = outer.Clone(*instruction, operands);
      continue;
    }

    Computation* fused = module.AddComputation("fused");
    Builder inner(*fused);
    Instruction fusion(Opcode::kFusion, Shape());
    auto add_parameter = [&](const Instruction* operand) {
      fusion.operands.push_back(outer_values[operand->id]);
      return inner.Parameter(fusion.operand_count() - 1, operand->shape);
    };
    for (const Instruction* member : group.members) {
      Instruction::List operands;
      // An update's destination gets a parameter of its own, which nothing else reads.
      const bool updates = StageKindOf(*member) == StageKind::kUpdate;
      for (const Instruction* operand : member->operands) {
        if (updates && std::ssize(operands) < DestinationCount(*member)) {
          operands.push_back(add_parameter(operand));
          continue;
        }
        auto& [value, home] = inner_values[operand->id];
        if (std::exchange(home, fused) != fused) value = add_parameter(operand);
        operands.push_back(value);
      }
      inner_values[member->id] = {inner.Clone(*member, operands), fused};
    }
    std::vector<Instruction*> outputs;
    for (const Instruction* output : group.outputs)
      outputs.push_back(inner_values[output->id].first);
    const bool single = outputs.size() == 1;
    fused->set_root(single ? outputs[0] : inner.Tuple(outputs));

    fusion.shape = fused->root()->shape;
    fusion.called = {fused};
    fusion.origin = group.outputs.back()->origin;
    if (group.kind != FusionKind::kLoop) {
      fusion.mutable_attributes().fusion_kind = group.kind;
      fusion.mutable_attributes().tiling = group.tiling;
    }
    Instruction* added = outer.Add(std::move(fusion));
    on_fusion(*added);
    for (int64_t i = 0; i < std::ssize(outputs); ++i) {
      outer_values[group.outputs[i]->id] = single ? added : outer.GetTupleElement(added, i);
    }
  }
  computation.set_root(outer_values[computation.root()->id]);
}

}  // namespace hlod
