#include "compiler/passes/fusion/stage_sharer.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "compiler/analysis/call_graph.h"
#include "compiler/analysis/stage.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

// Beyond this many, equal fusions also share their computation, which spares every later phase a
// walk over each. A profile then names only their last instruction.
constexpr size_t kMaxOwners = 64;

// By id: the scalar constants and the slices whose values generated code gains little from knowing.
std::vector<bool> Candidates(const Computation& fused, int64_t min_indexed_bytes) {
  std::vector<bool> chosen(fused.size());
  for (const Instruction* each : fused.instructions()) {
    auto is_unit = [](const SliceDim& range) { return range.stride == 1; };
    chosen[each->id] = each->opcode == Opcode::kSlice
                           ? each->operand(0)->opcode == Opcode::kParameter &&
                                 each->operand(0)->shape.byte_size() >= min_indexed_bytes &&
                                 std::ranges::all_of(each->attributes().slice, is_unit)
                           : each->opcode == Opcode::kConstant && each->shape.rank() == 0;
    const bool indexes =
        each->opcode == Opcode::kDynamicSlice || each->opcode == Opcode::kDynamicUpdateSlice;
    const bool divides = each->opcode == Opcode::kDivide || each->opcode == Opcode::kRemainder;
    const bool needs_values =
        (indexes && each->operand(0)->shape.byte_size() < min_indexed_bytes) ||
        (divides && IsInteger(each->type()));
    for (const Instruction* operand : each->operands) {
      if (needs_values)
        chosen[(operand->opcode == Opcode::kBroadcast ? operand->operand(0) : operand)->id] = false;
    }
  }
  return chosen;
}

// Equal for fusions that might share a kernel. A collision only lifts a constant needlessly.
std::pair<size_t, int64_t> StructureOf(const Computation& fused) {
  size_t hash = 0;
  for (const Instruction* each : fused.instructions()) {
    hash = absl::HashOf(hash, each->opcode, each->type(), each->shape.dims(), each->dimensions);
    for (const Instruction* operand : each->operands) hash = absl::HashOf(hash, operand->id);
  }
  return {hash, fused.size()};
}

// What one fusion has at a candidate: a constant's value, or where a slice starts.
struct Setting {
  std::shared_ptr<const Literal> constant;
  Dims starts;
};

struct Member {
  Instruction* fusion;
  std::vector<Setting> settings;  // One for each candidate.
};

}  // namespace

// Fusions of one structure.
class StageSharer::Group {
 public:
  Group(const Computation& model, int64_t min_indexed_bytes) : model_(model) {
    const std::vector<bool> chosen = Candidates(model, min_indexed_bytes);
    for (int32_t id = 0; id < std::ssize(chosen); ++id) {
      if (chosen[id]) candidates_.push_back(id);
    }
    differences_.resize(candidates_.size());
  }

  void Add(Instruction& fusion);

  // Turns what differs into parameters.
  void AddParameters() const;

  void AddOperands(const Member& member, Builder& outside) const;

  const std::vector<Member>& members() const { return members_; }
  bool differs() const { return std::ranges::any_of(differences_, std::identity()); }

 private:
  bool HasCandidates(const Computation& fused) const;
  bool MatchesElsewhere(const Computation& a, const Computation& b) const;
  void AddParameters(Computation& fused, int64_t count) const;

  const Computation& model_;
  std::vector<int32_t> candidates_;

  // For each candidate, one bit for a constant or for each dimension of a slice.
  std::vector<uint64_t> differences_;
  std::vector<Member> members_;
  std::vector<Instruction*> owners_;  // The members that keep their computations.
};

bool StageSharer::Group::HasCandidates(const Computation& fused) const {
  return std::ranges::all_of(candidates_, [&](int32_t id) {
    const Instruction* own = fused.instructions()[id];
    return own->opcode == model_.instructions()[id]->opcode &&
           own->shape == model_.instructions()[id]->shape &&
           std::ranges::all_of(own->attributes().slice,
                               [](const SliceDim& range) { return range.stride == 1; });
  });
}

bool StageSharer::Group::MatchesElsewhere(const Computation& a, const Computation& b) const {
  return a.root()->id == b.root()->id &&
         std::ranges::equal(a.instructions(), b.instructions(), [&](auto* x, auto* y) {
           return (std::ranges::binary_search(candidates_, x->id) || x->HasSameOperation(*y)) &&
                  std::ranges::equal(x->operands, y->operands, {}, &Instruction::id,
                                     &Instruction::id);
         });
}

void StageSharer::Group::Add(Instruction& fusion) {
  Computation& fused = *fusion.called[0];
  if (!HasCandidates(fused)) return;
  std::vector<Setting>& settings = members_.emplace_back(&fusion).settings;
  for (size_t i = 0; i < candidates_.size(); ++i) {
    const Instruction* own = fused.instructions()[candidates_[i]];
    Setting& setting = settings.emplace_back(own->shared_literal());
    const Setting& first = members_[0].settings[i];
    if (own->opcode == Opcode::kConstant && *setting.constant != *first.constant)
      differences_[i] = 1;
    for (const SliceDim& range : own->attributes().slice) {
      const size_t dim = setting.starts.size();
      setting.starts.push_back(range.start);
      if (range.start != first.starts[dim]) differences_[i] |= uint64_t{1} << dim;
    }
  }
  if (owners_.size() < kMaxOwners || !MatchesElsewhere(fused, *owners_.back()->called[0])) {
    owners_.push_back(&fusion);
    return;
  }
  fusion.called[0] = owners_.back()->called[0];
  fusion.shape = owners_.back()->shape;  // Equal already, but now in the same memory.
  for (Instruction* each : fusion.called[0]->instructions()) each->origin = -1;
  fused = Computation("", fused.number());
}

void StageSharer::Group::AddParameters(Computation& fused, int64_t count) const {
  Rewrite(fused, [&](Instruction& each, Rewriter& inside) -> Instruction* {
    const auto found = std::ranges::lower_bound(candidates_, each.id);
    if (found == candidates_.end() || *found != each.id) return nullptr;
    const uint64_t difference = differences_[found - candidates_.begin()];
    if (difference == 0) return nullptr;
    if (each.opcode == Opcode::kConstant) return inside.Parameter(count++, each.shape);
    std::vector<Instruction*> starts;
    for (const SliceDim& range : each.attributes().slice) {
      starts.push_back((difference >> starts.size() & 1) != 0
                           ? inside.Parameter(count++, Shape::Scalar(ElementType::kS64))
                           : inside.Int(ElementType::kS64, range.start));
    }
    return inside.DynamicSlice(each.operand(0), starts, each.shape.dims());
  });
}

void StageSharer::Group::AddParameters() const {
  for (Instruction* owner : owners_) AddParameters(*owner->called[0], owner->operand_count());
}

void StageSharer::Group::AddOperands(const Member& member, Builder& outside) const {
  for (size_t i = 0; i < candidates_.size(); ++i) {
    const Setting& setting = member.settings[i];
    if (differences_[i] != 0 && setting.constant != nullptr) {
      Instruction constant(Opcode::kConstant, setting.constant->shape());
      constant.set_literal(setting.constant);
      member.fusion->operands.push_back(outside.Add(std::move(constant)));
    }
    for (size_t dim = 0; dim < setting.starts.size(); ++dim) {
      if ((differences_[i] >> dim & 1) != 0)
        member.fusion->operands.push_back(outside.Int(ElementType::kS64, setting.starts[dim]));
    }
  }
}

StageSharer::StageSharer(const PassTuning::Fusion& tuning) : tuning_(tuning) {}
StageSharer::~StageSharer() = default;

void StageSharer::Add(Instruction& fusion) {
  const Computation& fused = *fusion.called[0];
  std::unique_ptr<Group>& group = groups_[StructureOf(fused)];
  if (group == nullptr) group = std::make_unique<Group>(fused, tuning_.min_indexed_bytes);
  group->Add(fusion);
}

void StageSharer::Finish(Module& module) && {
  absl::flat_hash_map<const Instruction*, std::pair<const Group*, const Member*>> lifted;
  for (const auto& [structure, group] : groups_) {
    if (!group->differs()) continue;
    group->AddParameters();
    for (const Member& member : group->members()) lifted[member.fusion] = {group.get(), &member};
  }
  if (lifted.empty()) return;
  for (Computation* computation : ControlComputations(module)) {
    RewriteEach(*computation, Opcode::kFusion, [&](Instruction& fusion, Rewriter& b) {
      if (const auto found = lifted.find(&fusion); found != lifted.end())
        found->second.first->AddOperands(*found->second.second, b);
      return nullptr;
    });
  }
}

}  // namespace hlod
