#include "compiler/analysis/dataflow.h"

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "compiler/analysis/call_graph.h"
#include "compiler/analysis/loop_analysis.h"
#include "compiler/analysis/stage.h"
#include "compiler/hlo/custom_calls.h"
#include "compiler/hlo/walk.h"

namespace hlod {

namespace {

std::vector<Computation*> ComputationsWithBuffers(const Module& module) {
  std::vector<Computation*> computations;
  for (Computation* computation : ControlComputations(module)) {
    for (const Instruction* each : Walk(computation->callers_and_effects())) {
      if (IsTiledFusion(*each)) computations.push_back(each->called[0]);
    }
    computations.push_back(computation);
  }
  return computations;
}

}  // namespace

bool OnlyForwards(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kAddDependency:
    case Opcode::kGetTupleElement:
    case Opcode::kOptBarrier:
    case Opcode::kReshape:
    case Opcode::kTuple:
      return true;
    default:
      return false;
  }
}

Dataflow::Dataflow(const Module& module)
    : computations_(ComputationsWithBuffers(module)), first_leaves_(computations_) {
  for (const Computation* computation : computations_) {
    if (computation->Contains(Opcode::kConditional)) NoteChangingState(module, *computation);
    for (const Instruction* each : Walk(*computation)) Add(each);
  }
}

// Donated arguments, and the elements of a callee's parameter that it does not just hand back.
void Dataflow::NoteChangingState(const Module& module, const Computation& computation) {
  const std::vector<Instruction*> parameters = computation.Parameters();
  if (&computation == module.entry()) {
    for (const Donation& each : module.donations())
      changing_state_.insert({parameters[each.parameter], each.parameter_leaf});
    return;
  }
  const Instruction* root = computation.root();
  if (parameters.size() != 1 || root->opcode != Opcode::kTuple) return;
  const Instruction* state = parameters[0];
  for (int64_t leaf = 0; leaf < state->shape.leaf_count(); ++leaf)
    changing_state_.insert({state, leaf});
  for (const Instruction* result : root->operands) {
    if (const std::optional<int64_t> element = StateElementOf(result))
      changing_state_.erase({state, state->shape.first_leaf_of(*element)});
  }
}

absl::Span<const ValueId> Dataflow::ValuesOf(const Instruction* instruction) const {
  return {leaves_.data() + first_leaves_[instruction],
          static_cast<size_t>(instruction->shape.leaf_count())};
}

void Dataflow::Add(const Instruction* instruction) {
  if (instruction->opcode == Opcode::kTuple) {
    first_leaves_[instruction] = leaves_.size();
    for (const Instruction* operand : instruction->operands) {
      const size_t first = first_leaves_[operand];
      for (int64_t i = 0; i < operand->shape.leaf_count(); ++i)
        leaves_.push_back(leaves_[first + i]);
    }
    return;
  }
  if (OnlyForwards(*instruction)) {
    const Instruction* operand = instruction->operand(0);
    size_t first = first_leaves_[operand];
    if (instruction->opcode == Opcode::kGetTupleElement) {
      first += operand->shape.first_leaf_of(instruction->number);
    }
    first_leaves_[instruction] = first;
    return;
  }

  if (IsControlFlow(*instruction) || IsTiledFusion(*instruction)) BindArguments(instruction);
  const std::vector<ValueId> sources = SourcesOf(instruction);
  const std::vector<Shape> shapes = instruction->shape.Leaves();
  const Computation* body =
      instruction->opcode == Opcode::kWhile ? instruction->called[0] : nullptr;
  const Instruction* state = body != nullptr ? body->Parameters()[0] : nullptr;
  first_leaves_[instruction] = leaves_.size();
  for (int64_t leaf = 0; leaf < std::ssize(shapes); ++leaf) {
    const ValueId source = sources.empty() ? kNoValue : sources[leaf];
    if (body != nullptr && ValuesOf(body->root())[leaf] == ValuesOf(state)[leaf]) {
      leaves_.push_back(source);
      continue;
    }
    leaves_.push_back(value_count());
    origins_.push_back(source == kNoValue ? value_count() : origins_[source]);
    sources_.push_back(source);
    arguments_.push_back(kNoValue);
    values_.push_back({instruction, leaf, shapes[leaf].type(), shapes[leaf].byte_size()});
  }
}

void Dataflow::BindArguments(const Instruction* caller) {
  for (int64_t i = 0; i < std::ssize(caller->called); ++i) {
    for (const Instruction* parameter : caller->called[i]->Parameters()) {
      const int64_t operand = caller->opcode == Opcode::kConditional ? i + 1 : parameter->number;
      const absl::Span<const ValueId> passed = ValuesOf(caller->operand(operand));
      const absl::Span<const ValueId> received = ValuesOf(parameter);
      for (size_t leaf = 0; leaf < passed.size(); ++leaf) arguments_[received[leaf]] = passed[leaf];
    }
  }
}

// For each result leaf, the value that it overwrites. Empty if there is none.
std::vector<ValueId> Dataflow::SourcesOf(const Instruction* instruction) const {
  if (instruction->opcode == Opcode::kWhile) {
    const absl::Span<const ValueId> state = ValuesOf(instruction->operand(0));
    return {state.begin(), state.end()};
  }
  if (instruction->opcode == Opcode::kConditional) return SourcesOfConditional(instruction);
  if (instruction->opcode == Opcode::kCustomCall) {
    const std::vector<ValueId> reads = ReadsOf(instruction);
    std::vector<ValueId> sources(instruction->shape.leaf_count(), kNoValue);
    for (const LeafAlias& alias : AliasedLeavesOf(*instruction))
      sources[alias.result_leaf] = reads[alias.operand_leaf];
    return sources;
  }

  const Instruction* update = instruction;
  if (IsLoopFusion(*instruction)) update = OutputsOf(*instruction->called[0])[0];
  if (update->opcode == Opcode::kGetTupleElement) update = update->operand(0);
  if (StageKindOf(*update) != StageKind::kUpdate) return {};
  std::vector<ValueId> sources;
  for (int64_t i = 0; i < DestinationCount(*update); ++i) {
    const int64_t operand = update == instruction ? i : update->operand(i)->number;
    sources.push_back(ValuesOf(instruction->operand(operand))[0]);
  }
  return sources;
}

// A result takes over an operand that some branch updates in place to produce it. Failing that, it
// takes over state that some branch gives back as it is, which then costs that branch no copy. An
// operand serves only one result, and none if a branch receives it twice.
std::vector<ValueId> Dataflow::SourcesOfConditional(const Instruction* conditional) const {
  absl::flat_hash_map<ValueId, bool> unavailable;
  for (const Instruction* operand : conditional->operands) {
    absl::flat_hash_map<ValueId, int> passed;
    for (ValueId id : ValuesOf(operand)) unavailable[id] |= ++passed[id] > 1;
  }
  std::vector<ValueId> sources(conditional->shape.leaf_count(), kNoValue);
  auto is_changing_state = [&](ValueId id) {
    const ValueInfo& origin = values_[origins_[id]];
    return changing_state_.contains({origin.instruction, origin.leaf});
  };
  for (const bool wants_update : {true, false}) {
    for (const Computation* branch : conditional->called) {
      const absl::Span<const ValueId> results = ValuesOf(branch->root());
      for (size_t leaf = 0; leaf < results.size(); ++leaf) {
        const ValueId origin = origins_[results[leaf]];
        const ValueId source = arguments_[origin];
        if (source == kNoValue || sources[leaf] != kNoValue) continue;
        if (wants_update ? origin == results[leaf] : !is_changing_state(source)) continue;
        if (!std::exchange(unavailable[source], true)) sources[leaf] = source;
      }
    }
  }
  return sources;
}

std::vector<ValueId> Dataflow::ReadsOf(const Instruction* instruction) const {
  std::vector<ValueId> reads;
  if (OnlyForwards(*instruction)) return reads;
  for (const Instruction* operand : instruction->operands) {
    const absl::Span<const ValueId> values = ValuesOf(operand);
    reads.insert(reads.end(), values.begin(), values.end());
  }
  return reads;
}

std::vector<Overwrite> Dataflow::OverwritesOf(const Instruction* instruction) const {
  std::vector<Overwrite> overwrites;
  if (OnlyForwards(*instruction)) return overwrites;
  for (ValueId id : ValuesOf(instruction)) {
    if (Defines(instruction, id) && sources_[id] != kNoValue)
      overwrites.push_back({id, sources_[id]});
  }
  return overwrites;
}

}  // namespace hlod
