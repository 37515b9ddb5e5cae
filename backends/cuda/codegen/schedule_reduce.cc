// Each result of a reduction has a team of threads in one block, which take turns at its terms and
// then merge their totals by warp shuffles and shared memory. If that leaves the GPU idle, several
// blocks take a part each, and a second launch merges the parts. The order is the same in each run.

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>

#include "backends/cuda/codegen/schedule.h"
#include "compiler/rewrite/patterns.h"

namespace hlod::cuda {
namespace {

using kernel::Accumulator;
using kernel::BufferId;
using kernel::Elements;
using kernel::Index;
using kernel::Indices;
using kernel::StageLowering;

constexpr int64_t kMaxTestedTrips = 4;

struct Teams {
  int64_t results = 1;
  int64_t terms = 1;
  bool along_rows = true;  // Whether a team's threads are neighbours, or those of different teams.
  int lanes = 1;           // Adjacent terms of a row, or else adjacent results, for each thread.
  int64_t members = 1;
  int64_t parts = 1;

  int64_t count() const { return along_rows ? results : results / lanes; }
  int64_t vectors() const { return along_rows ? terms / lanes : terms; }
  int64_t per_block() const { return kThreads / members; }
};

Teams WithMembers(Teams teams, const ScheduleRequest& request) {
  // A warp should read a run of elements: those of one row, or one each of 32 columns.
  const auto columns =
      static_cast<int64_t>(std::bit_ceil<uint64_t>(std::min(teams.count(), kWarp)));
  const int64_t least = teams.along_rows && !request.is_embedded ? kWarp : 1;
  const int64_t most = teams.along_rows ? kThreads : kThreads / columns;
  while (teams.members < least && 2 * teams.members <= teams.vectors()) teams.members *= 2;
  while (teams.members < most && teams.count() * teams.members < request.ample_threads() &&
         2 * teams.members * request.tuning.min_terms <= teams.terms) {
    teams.members *= 2;
  }
  return teams;
}

// Of all reductions of the stage, one after another.
Types TypesOfTotals(const Stage& stage) {
  Types types;
  for (const Instruction* hero : stage.heroes)
    std::ranges::copy(LeafTypes(*hero), std::back_inserter(types));
  return types;
}

Elements Joined(const std::vector<Elements>& totals) {
  Elements all;
  for (const Elements& total : totals) all.insert(all.end(), total.begin(), total.end());
  return all;
}

std::vector<Elements> ValuesOf(const std::vector<Accumulator>& totals) {
  std::vector<Elements> values;
  std::ranges::transform(totals, std::back_inserter(values), &Accumulator::Get);
  return values;
}

Elements OneLane(const Elements& x, int lane) {
  Elements picked = x;
  for (kernel::Element& each : picked) {
    kernel::Builder& builder = *each.real.builder;
    each.real = builder.Shuffle(each.real, each.real, {lane});
    if (each.imag) each.imag = builder.Shuffle(each.imag, each.imag, {lane});
  }
  return picked;
}

class Reduction {
 public:
  using Visit = absl::FunctionRef<void(const Index& result, const Index& term,
                                       const std::vector<Accumulator>& totals)>;
  using Finish = absl::FunctionRef<void(const Index& result, const Index& part,
                                        const std::vector<Elements>& totals)>;

  // Its results are counted from the first in the grid's tile.
  Reduction(Grid& grid, StageLowering& lowering, int64_t results_per_tile)
      : first_(grid.tile() * results_per_tile),
        grid_(grid),
        algebra_(grid.algebra()),
        lowering_(lowering),
        heroes_(lowering.stage().heroes),
        is_reordered_(kernel::ReducesInAnyOrder(lowering.stage())) {}

  void Emit(const Teams& teams, Visit visit, Finish finish);

  void TakeTerm(const Index& result, const Index& term, const std::vector<Accumulator>& totals);
  void TakeTotals(const Elements& joined, const std::vector<Accumulator>& totals);
  void StoreResult(const Index& result, const std::vector<Elements>& totals);

 private:
  std::optional<Literal> IdentityFor(const Instruction& hero) const {
    return is_reordered_ ? kernel::IdentityFor(hero) : std::nullopt;
  }
  std::vector<Accumulator> NewTotals(int lanes);
  Elements MergeTeam(const Teams& teams, const Index& member, const Instruction& hero,
                     const Elements& own);
  void MergeColumns(const Teams& teams, const Index& group, const Index& part, const Elements& own,
                    Finish finish);

  const Index first_;
  Grid& grid_;
  kernel::IndexAlgebra& algebra_;
  StageLowering& lowering_;
  const std::vector<const Instruction*>& heroes_;
  bool is_reordered_;
};

std::vector<Accumulator> Reduction::NewTotals(int lanes) {
  std::vector<Accumulator> totals;
  for (const Instruction* hero : heroes_) {
    const std::optional<Literal> identity = IdentityFor(*hero);
    totals.emplace_back(grid_.builder(),
                        identity ? Elements{ConstantElement(grid_.builder(), *identity)}
                                 : lowering_.InitialValues(*hero),
                        lanes);
  }
  return totals;
}

// The result holds in the team's first member.
Elements Reduction::MergeTeam(const Teams& teams, const Index& member, const Instruction& hero,
                              const Elements& own) {
  auto merge = [&](const Elements& a, const Elements& b) {
    return lowering_.MergeInAnyOrder(hero, a, b);
  };
  Elements total = teams.lanes > 1 ? OneLane(own, 0) : own;
  for (int lane = 1; lane < teams.lanes; ++lane) total = merge(total, OneLane(own, lane));

  const int64_t spacing = teams.along_rows ? 1 : teams.per_block();
  total = grid_.MergeInWarp(total, spacing, spacing * teams.members, merge);
  const int64_t between_warps = std::max(spacing, kWarp);
  const int64_t warps = spacing * teams.members / between_warps;
  if (warps <= 1) return total;

  const Slots shared = grid_.Exchange(LeafTypes(hero), kThreads);
  shared.Store(grid_.thread(), total);
  grid_.builder().Barrier();
  const Accumulator whole(grid_.builder(), total, 1);
  grid_.IfBelow(member, 1, [&](const Index&) {
    algebra_.For(warps - 1, [&](const Index& other) {
      whole.Set(merge(whole.Get(), shared.Load(grid_.thread() + (other + 1) * between_warps)));
    });
  });
  return whole.Get();
}

// For teams with several results each. Each result goes to a thread of its own.
void Reduction::MergeColumns(const Teams& teams, const Index& group, const Index& part,
                             const Elements& own, Finish finish) {
  const int64_t width = teams.per_block() * teams.lanes;
  const Slots shared = grid_.Exchange(TypesOfTotals(lowering_.stage()), kThreads * teams.lanes);
  shared.Store(grid_.thread() * teams.lanes + algebra_.Lane(teams.lanes), own);
  grid_.builder().Barrier();
  algebra_.For(CeilDiv(width, kThreads), [&](const Index& trip) {
    grid_.IfBelow(trip * kThreads + grid_.thread(), width, [&](const Index& column) {
      grid_.IfBelow(group * width + column, teams.results, [&](const Index& result) {
        const std::vector<Accumulator> totals = NewTotals(1);
        algebra_.For(teams.members, [&](const Index& member) {
          TakeTotals(shared.Load(member * width + column), totals);
        });
        finish(result, part, ValuesOf(totals));
      });
    });
  });
}

void Reduction::Emit(const Teams& teams, Visit visit, Finish finish) {
  const int64_t groups = CeilDiv(teams.count(), teams.per_block());
  grid_.ForEachBlock(groups * teams.parts, [&](const Index& block) {
    const auto [part, group] = algebra_.DivMod(block, groups);
    const auto [major, minor] =
        algebra_.DivMod(grid_.thread(), teams.along_rows ? teams.members : teams.per_block());
    const Index& member = teams.along_rows ? minor : major;
    const Index team = group * teams.per_block() + (teams.along_rows ? major : minor);
    const auto in_lanes = [&](const Index& x) {
      return x * teams.lanes + algebra_.Lane(teams.lanes);
    };

    const std::vector<Accumulator> totals = NewTotals(teams.lanes);
    grid_.IfBelow(team, teams.count(), [&](const Index& own) {
      auto take_vector = [&](const Index& trip) {
        grid_.IfBelow((trip * teams.parts + part) * teams.members + member, teams.vectors(),
                      [&](const Index& vector) {
                        if (teams.along_rows) return visit(own, in_lanes(vector), totals);
                        visit(in_lanes(own), vector, totals);
                      });
      };
      // ptxas overlaps the loads of several trips only if no test stands between them.
      const int64_t trips = CeilDiv(teams.vectors(), teams.members * teams.parts);
      const int64_t looped =
          trips > kMaxTestedTrips ? teams.vectors() / (teams.members * teams.parts) : trips;
      kernel::ForEachTerm(algebra_, looped, heroes_, totals, take_vector);
      if (looped < trips) take_vector(looped);
    });
    if (!teams.along_rows && teams.lanes > 1)
      return MergeColumns(teams, group, part, Joined(ValuesOf(totals)), finish);
    std::vector<Elements> merged;
    merged.reserve(totals.size());
    for (size_t i = 0; i < totals.size(); ++i)
      merged.push_back(MergeTeam(teams, member, *heroes_[i], totals[i].Get()));
    grid_.IfBelow(member, 1, [&](const Index&) {
      grid_.IfBelow(team, teams.results,
                    [&](const Index& result) { finish(result, part, merged); });
    });
  });
}

void Reduction::TakeTerm(const Index& result, const Index& term,
                         const std::vector<Accumulator>& totals) {
  const Shape& input = heroes_[0]->operand(0)->shape;
  const Dims kept = OtherDims(input.rank(), heroes_[0]->dimensions);
  Indices at(input.rank());
  for (const auto& [dims, position] :
       {std::pair(kept, first_ + result), {OtherDims(input.rank(), kept), term}}) {
    const Indices coordinates = algebra_.Delinearize(position, Pick(input.dims(), dims));
    for (size_t i = 0; i < dims.size(); ++i) at[dims[i]] = coordinates[i];
  }
  for (size_t i = 0; i < totals.size(); ++i)
    totals[i].Set(lowering_.Step(*heroes_[i], totals[i].Get(), at));
  lowering_.StoreOutputs(input.element_count(), [&](const Dims& sizes) {
    return algebra_.Reshape(at, input.dims(), sizes);
  });
}

void Reduction::TakeTotals(const Elements& joined, const std::vector<Accumulator>& totals) {
  const kernel::Element* next = joined.begin();
  for (size_t i = 0; i < totals.size(); ++i) {
    const kernel::Element* first = std::exchange(next, next + heroes_[i]->shape.leaf_count());
    totals[i].Set(lowering_.MergeInAnyOrder(*heroes_[i], totals[i].Get(), {first, next}));
  }
}

void Reduction::StoreResult(const Index& result, const std::vector<Elements>& totals) {
  const Dims& result_sizes = LeafSizes(*heroes_[0]);
  const Indices at = algebra_.Delinearize(first_ + result, result_sizes);
  for (size_t i = 0; i < totals.size(); ++i) {
    const Instruction& hero = *heroes_[i];
    const Elements total = IdentityFor(hero)
                               ? lowering_.Merge(hero, lowering_.InitialValues(hero), totals[i])
                               : totals[i];
    lowering_.Bind(&hero, at, StageLowering::Finish(hero, total));
  }
  lowering_.StoreOutputs(Product(result_sizes), [&](const Dims& sizes) {
    return algebra_.Reshape(at, result_sizes, sizes);
  });
}

Teams TeamsFor(const ScheduleRequest& request) {
  const Instruction& hero = *request.stage.heroes[0];
  Teams teams = {.results = ElementCount(hero) / request.tiles, .terms = TermCount(hero)};
  if (!kernel::ReducesInAnyOrder(request.stage)) return teams;
  const Shape& input = hero.operand(0)->shape;
  int64_t minor = input.rank() - 1;
  while (input.dim(minor) == 1) --minor;
  teams.along_rows = std::ranges::count(hero.dimensions, minor) > 0;
  if (!teams.along_rows) {
    teams.lanes = request.LanesFor(std::gcd(teams.results, input.dim(minor)));
    while (teams.lanes > 1 &&
           Slots::Bytes(TypesOfTotals(request.stage), kThreads * teams.lanes) > kExchangeBytes)
      teams.lanes /= 2;
  } else if (teams.terms >= kWarp * request.tuning.min_terms) {
    teams.lanes = request.LanesFor(teams.terms);
  }
  teams = WithMembers(teams, request);
  const int64_t parts = std::min({request.ample_threads() / (teams.count() * teams.members),
                                  teams.vectors() / (teams.members * request.tuning.min_terms),
                                  request.tuning.max_parts});
  if (!request.is_embedded && parts >= request.tuning.min_parts) teams.parts = parts;
  return teams;
}

}  // namespace

Schedule ScheduleReduce(const ScheduleRequest& request) {
  const Teams teams = TeamsFor(request);
  const Types types = TypesOfTotals(request.stage);
  const int64_t partials = teams.results * teams.parts;

  auto over_terms = [=](Grid& grid, StageLowering& lowering, BufferId workspace) {
    Reduction reduction(grid, lowering, teams.results);
    auto finish = [&](const Index& result, const Index& part, const std::vector<Elements>& totals) {
      if (teams.parts == 1) return reduction.StoreResult(result, totals);
      Slots(grid.algebra(), workspace, types, partials)
          .Store(result * teams.parts + part, Joined(totals));
    };
    reduction.Emit(teams, std::bind_front(&Reduction::TakeTerm, &reduction), finish);
  };
  if (teams.parts == 1) return {{over_terms}};

  const Teams mergers = WithMembers({.results = teams.results, .terms = teams.parts}, request);
  auto over_parts = [=](Grid& grid, StageLowering& lowering, BufferId workspace) {
    Reduction reduction(grid, lowering, teams.results);
    auto visit = [&](const Index& result, const Index& part,
                     const std::vector<Accumulator>& totals) {
      const Slots slots(grid.algebra(), workspace, types, partials);
      reduction.TakeTotals(slots.Load(result * teams.parts + part), totals);
    };
    reduction.Emit(mergers, visit,
                   [&](const Index& result, const Index&, const std::vector<Elements>& totals) {
                     reduction.StoreResult(result, totals);
                   });
  };
  return {{over_terms, over_parts}, Slots::Bytes(types, partials)};
}

}  // namespace hlod::cuda
