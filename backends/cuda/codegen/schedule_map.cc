// Neighbouring threads write neighbouring elements. Where a transpose would make them read far
// apart, a block passes a tile through shared memory, so that both sides are coalesced.

#include <algorithm>
#include <numeric>
#include <optional>
#include <ranges>

#include "backends/cuda/codegen/schedule.h"

namespace hlod::cuda {
namespace {

using kernel::BufferId;
using kernel::Elements;
using kernel::Index;
using kernel::Indices;
using kernel::StageLowering;

// A tile's row has one element to spare, so that a column lies in different banks.
constexpr int64_t SlotsOfTile(int64_t side) { return side * (side + 1); }

// Threads that move vectors need a larger tile.
constexpr int kWideLanes = 4;
constexpr int64_t kWideSide = 2 * kWarp;

// A transpose's result, with the dimensions that stay together merged.
struct Turn {
  Dims sizes;
  int64_t source_minor = 0;  // The one along which the operand is contiguous.

  bool operator==(const Turn&) const = default;
};

Turn TurnOf(const Instruction& transpose) {
  const Dims& source = transpose.operand(0)->shape.dims();
  const Dims strides = RowMajorStrides(source);
  Turn turn;
  int64_t last_stride = 0;
  for (int64_t dim : transpose.dimensions) {
    if (source[dim] == 1) continue;
    if (last_stride != strides[dim] * source[dim]) turn.sizes.push_back(1);
    turn.sizes.back() *= source[dim];
    last_stride = strides[dim];
    if (last_stride == 1) turn.source_minor = std::ssize(turn.sizes) - 1;
  }
  return turn;
}

struct Tiling {
  Turn turn;
  std::vector<const Instruction*> transposes;
  Types types;
  int64_t side = kWarp;
  int lanes = 1;
};

// Of the transposes whose elements go to the same positions in the outputs, those like the last.
Tiling FindTiling(const ScheduleRequest& request) {
  const Computation& fused = *request.fusion.called[0];
  std::vector<bool> aligned(fused.size());
  for (const Instruction* output : request.stage.outputs) aligned[output->id] = true;
  Tiling tiling;
  for (const Instruction* each : std::views::reverse(fused.instructions())) {
    if (!aligned[each->id]) continue;
    if (IsElementwise(each->opcode) || each->opcode == Opcode::kReshape) {
      for (const Instruction* operand : each->operands) {
        if (operand->shape.element_count() == each->shape.element_count())
          aligned[operand->id] = true;
      }
    }
    if (each->opcode != Opcode::kTranspose) continue;
    const Turn turn = TurnOf(*each);
    if (turn.source_minor + 1 >= std::ssize(turn.sizes) ||
        std::min(turn.sizes[turn.source_minor], turn.sizes.back()) <
            request.tuning.min_transposed_side ||
        (!tiling.transposes.empty() && turn != tiling.turn) ||
        Slots::Bytes(tiling.types, SlotsOfTile(kWarp)) +
                Slots::Bytes({each->type()}, SlotsOfTile(kWarp)) >
            kExchangeBytes) {
      continue;
    }
    tiling.turn = turn;
    tiling.transposes.push_back(each);
    tiling.types.push_back(each->type());
  }
  if (tiling.transposes.empty()) return tiling;
  const Dims sides = {tiling.turn.sizes[tiling.turn.source_minor], tiling.turn.sizes.back()};
  if (request.LanesFor(std::gcd(sides[0], sides[1])) >= kWideLanes &&
      std::ranges::min(sides) >= kWideLanes * request.tuning.min_transposed_side &&
      Slots::Bytes(tiling.types, SlotsOfTile(kWideSide)) <= kExchangeBytes) {
    tiling.side = kWideSide;
    tiling.lanes = kWideLanes;
  }
  return tiling;
}

void EmitTiles(const Tiling& tiling, Grid& grid, StageLowering& lowering) {
  kernel::IndexAlgebra& algebra = grid.algebra();
  const Dims& sizes = tiling.turn.sizes;
  const int64_t read = tiling.turn.source_minor;
  const int64_t written = std::ssize(sizes) - 1;
  const int64_t side = tiling.side;
  const int64_t rows_at_once = kThreads * tiling.lanes / side;
  Dims tiles = sizes;
  for (int64_t dim : {read, written}) tiles[dim] = CeilDiv(sizes[dim], side);

  grid.ForEachBlock(Product(tiles), [&](const Index& block) {
    const Indices tile = algebra.Delinearize(block, tiles);
    const Slots shared = grid.Exchange(tiling.types, SlotsOfTile(side));
    const auto [first_row, vector] = algebra.DivMod(grid.thread(), side / tiling.lanes);
    const Index lane = algebra.Lane(tiling.lanes);
    const Index column = vector * tiling.lanes + lane;

    // Visits the tile with neighbouring threads along one dimension. `row` counts along the other.
    auto sweep = [&](int64_t along, int64_t across, auto visit) {
      Indices at = tile;
      const Index wanted = tile[along] * (side / tiling.lanes) + vector;
      grid.IfBelow(wanted, sizes[along] / tiling.lanes, [&](const Index& x) {
        at[along] = x * tiling.lanes + lane;
        algebra.For(side / rows_at_once, [&](const Index& trip) {
          const Index row = trip * rows_at_once + first_row;
          grid.IfBelow(tile[across] * side + row, sizes[across], [&](const Index& y) {
            at[across] = y;
            visit(row, [&](const Dims& shape) { return algebra.Reshape(at, sizes, shape); });
          });
        });
      });
    };
    sweep(read, written, [&](const Index& row, auto coordinates) {
      Elements values;
      for (const Instruction* x : tiling.transposes)
        values.push_back(lowering.At(x, coordinates(x->shape.dims())));
      shared.Store(row * (side + 1) + column, values);
    });
    grid.builder().Barrier();
    sweep(written, read, [&](const Index& row, auto coordinates) {
      const Elements values = shared.Load(column * (side + 1) + row);
      for (size_t i = 0; i < values.size(); ++i) {
        lowering.Bind(tiling.transposes[i], coordinates(tiling.transposes[i]->shape.dims()),
                      {values[i]});
      }
      lowering.StoreOutputs(Product(sizes), coordinates);
    });
  });
}

}  // namespace

Schedule ScheduleMap(const ScheduleRequest& request) {
  if (Tiling tiling = FindTiling(request); request.tiles == 1 && !tiling.transposes.empty()) {
    return {{[tiling = std::move(tiling)](Grid& grid, StageLowering& lowering, BufferId) {
      EmitTiles(tiling, grid, lowering);
    }}};
  }
  const int64_t elements = ElementsWritten(request.stage);
  const int64_t share = elements / request.tiles;
  const int lanes = request.LanesFor(share);
  return {{[elements, share, lanes](Grid& grid, StageLowering& lowering, BufferId) {
    kernel::IndexAlgebra& algebra = grid.algebra();
    grid.ForEachThread(share / lanes, [&](const Index& thread) {
      const Index position = grid.tile() * share + thread * lanes + algebra.Lane(lanes);
      lowering.StoreOutputs(
          elements, [&](const Dims& sizes) { return algebra.Delinearize(position, sizes); });
    });
  }}};
}

}  // namespace hlod::cuda
