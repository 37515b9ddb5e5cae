#include "backends/cuda/codegen/schedule.h"

#include <algorithm>
#include <numeric>

namespace hlod::cuda {
namespace {

using kernel::BufferId;
using kernel::Index;
using kernel::StageLowering;

Schedule ScheduleUpdateSlice(const ScheduleRequest& request) {
  const Shape& update = request.stage.heroes[0]->operand(1)->shape;
  const int lanes = request.LanesFor(update.element_count());
  return {{[&update, lanes](Grid& grid, StageLowering& lowering, BufferId) {
    kernel::IndexAlgebra& algebra = grid.algebra();
    grid.ForEachThread(update.element_count() / lanes, [&](const Index& thread) {
      lowering.StoreUpdate(
          algebra.Delinearize(thread * lanes + algebra.Lane(lanes), update.dims()));
    });
  }}};
}

// A thread takes its share of each part.
Schedule ScheduleConcatenate(const ScheduleRequest& request) {
  const Instruction& hero = *request.stage.heroes[0];
  int64_t longest = 0;
  int64_t common = 0;
  for (const Instruction* part : hero.operands) {
    longest = std::max(longest, part->shape.element_count());
    common = std::gcd(common, part->shape.element_count());
  }
  const int lanes = request.LanesFor(common);
  return {{[&hero, longest, lanes](Grid& grid, StageLowering& lowering, BufferId) {
    kernel::IndexAlgebra& algebra = grid.algebra();
    grid.ForEachThread(longest / lanes, [&](const Index& any) {
      for (int64_t part = 0; part < hero.operand_count(); ++part) {
        const Shape& shape = hero.operand(part)->shape;
        grid.IfBelow(any, shape.element_count() / lanes, [&](const Index& thread) {
          lowering.StorePart(
              part, algebra.Delinearize(thread * lanes + algebra.Lane(lanes), shape.dims()));
        });
      }
    });
  }}};
}

}  // namespace

int ScheduleRequest::LanesFor(int64_t count) const {
  const Shape& space =
      (stage.kind == StageKind::kReduce ? stage.heroes[0]->operand(0) : stage.outputs[0])->shape;
  const int64_t elements =
      stage.kind == StageKind::kUpdate ? ElementsWritten(stage) : space.element_count();
  if (elements < tuning.min_vectorized_elements || PollsCancelFlag(fusion) ||
      (stage.kind == StageKind::kReduce && stage.is_pinned())) {
    return 1;
  }
  int widest = 0;
  for (const Shape& shape : ShapesOfBuffers(fusion)) {
    if (shape.element_count() > elements / 8) widest = std::max(widest, ByteWidth(shape.type()));
  }
  int64_t lanes = 16 / std::max(widest > 0 ? widest : ByteWidth(space.type()), 2);
  const int64_t code_size = CodeSizeOf(fusion, tuning.passes.costs);
  while (lanes > 1 && lanes * code_size > tuning.max_vectorized_code_size) lanes /= 2;
  return static_cast<int>(std::gcd(count, lanes));
}

std::vector<Shape> ShapesOfBuffers(const Instruction& fusion) {
  std::vector<Shape> shapes;
  for (const Instruction* operand : fusion.operands) shapes.push_back(operand->shape);
  for (const Shape& leaf : fusion.shape.Leaves()) shapes.push_back(leaf);
  return shapes;
}

Types LeafTypes(const Instruction& instruction) {
  Types types;
  for (const Shape& leaf : instruction.shape.Leaves()) types.push_back(leaf.type());
  return types;
}

Schedule ScheduleStage(const ScheduleRequest& request) {
  const Stage& stage = request.stage;
  // A pinned sum takes its terms in the same order inside a loop's block as outside.
  if (request.is_embedded && stage.is_pinned() && stage.kind != StageKind::kUpdate)
    return ScheduleStage({request.fusion, stage, request.tuning, false});
  if (stage.outputs[0]->shape.element_count() == 0 || ElementsWritten(stage) == 0) return {};
  switch (stage.kind) {
    case StageKind::kMap:
      return ScheduleMap(request);
    case StageKind::kReduce:
      return ScheduleReduce(request);
    case StageKind::kScan:
      return ScheduleScan(request);
    case StageKind::kConcatenate:
      return ScheduleConcatenate(request);
    case StageKind::kUpdate:
      break;
  }
  return stage.heroes[0]->opcode == Opcode::kScatter ? ScheduleScatter(request)
                                                     : ScheduleUpdateSlice(request);
}

}  // namespace hlod::cuda
