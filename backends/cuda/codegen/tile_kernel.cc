#include "backends/cuda/codegen/tile_kernel.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "backends/cuda/codegen/stage_kernel.h"
#include "compiler/base/status_macros.h"

namespace hlod::cuda {
namespace {

using kernel::BufferId;
using kernel::Index;

constexpr int64_t kTileAlignment = 16;

bool IsInTile(const Location& location) { return location.space == Location::Space::kTile; }

}  // namespace

TileLayout TileLayout::Of(const Instruction& fusion, const BufferAssignment& assignment) {
  const Tiling& tiling = fusion.attributes().tiling;
  TileLayout layout = {.key = absl::StrCat("tiles ", tiling.count)};
  for (const Instruction* stage : fusion.called[0]->instructions()) {
    if (!IsLoopFusion(*stage)) continue;
    for (const BufferNumber buffer : assignment.BuffersOf(*stage)) {
      const Location& location = assignment.LocationOf(buffer);
      if (IsInTile(location)) {
        const int64_t end =
            location.offset + tiling.ShareOf(assignment.aliases().buffers()[buffer].bytes);
        layout.bytes = std::max(layout.bytes, CeilDiv(end, kTileAlignment) * kTileAlignment);
        absl::StrAppend(&layout.key, " t", location.offset);
        continue;
      }
      const auto known = std::ranges::find(layout.arguments, buffer);
      absl::StrAppend(&layout.key, " a", known - layout.arguments.begin());
      if (known == layout.arguments.end()) layout.arguments.push_back(buffer);
    }
  }
  layout.is_exclusive = WhichAreExclusive(layout.arguments, assignment);
  for (const bool each : layout.is_exclusive) layout.key += each ? 'x' : '-';
  return layout;
}

bool TileLayout::is_in_shared_memory() const { return bytes <= kSharedBytes - kExchangeBytes; }

absl::StatusOr<kernel::Kernel> BuildTileKernel(const Instruction& fusion, const TileLayout& layout,
                                               const BufferAssignment& assignment,
                                               const Tuning& tuning, const kernel::Traits& traits) {
  const int64_t count = fusion.attributes().tiling.count;
  kernel::Builder builder(traits);
  kernel::IndexAlgebra algebra(builder);
  const Index tile = algebra.Atom(builder.Task(), {0, count - 1});
  std::vector<BufferId> arguments;
  for (const BufferNumber buffer : layout.arguments) {
    arguments.push_back(builder.Argument(static_cast<int32_t>(arguments.size()),
                                         assignment.aliases().buffers()[buffer].bytes,
                                         layout.is_exclusive[arguments.size()]));
  }
  const BufferId workspace =
      builder.Argument(static_cast<int32_t>(arguments.size()), layout.workspace_bytes(count), true);
  const auto array_of = [&](BufferNumber buffer, const Shape& shape) -> kernel::Array {
    const Location& location = assignment.LocationOf(buffer);
    if (!IsInTile(location))
      return {arguments[std::ranges::find(layout.arguments, buffer) - layout.arguments.begin()]};
    const Index first = tile * (shape.element_count() / count);
    if (layout.is_in_shared_memory())
      return {builder.Shared(location.offset, shape.byte_size() / count), first};
    const int64_t width = ByteWidth(shape.type());
    return {workspace, first - tile * (layout.bytes / width) - location.offset / width};
  };
  for (const Instruction* stage : fusion.called[0]->instructions()) {
    if (!IsLoopFusion(*stage)) continue;
    const Schedule schedule =
        ScheduleStage({*stage, AnalyzeStage(*stage->called[0]), tuning, true, count});
    if (schedule.launches.empty()) continue;
    const std::vector<BufferNumber> buffers = assignment.BuffersOf(*stage);
    std::vector<kernel::Array> arrays;
    for (const Shape& shape : ShapesOfBuffers(*stage))
      arrays.push_back(array_of(buffers[arrays.size()], shape));
    Grid grid(algebra, true, tile);
    if (layout.is_in_shared_memory()) grid.ReserveShared(layout.bytes);
    builder.Barrier();
    HLOD_RETURN_IF_ERROR(EmitLaunch(*stage, schedule.launches[0], grid, std::move(arrays), {}));
  }
  return std::move(builder).Finish(count);
}

}  // namespace hlod::cuda
