#include "backends/cpu/codegen/panels.h"

#include <algorithm>

namespace hlod::cpu {
namespace {

// The largest that is at most `most`, or 0 if that is below `least`.
int64_t DivisorWithin(int64_t size, int64_t least, int64_t most) {
  for (int64_t divisor = std::min(size, most); divisor >= least; --divisor) {
    if (size % divisor == 0) return divisor;
  }
  return 0;
}

int64_t PanelWidth(int64_t columns, int64_t lanes, int64_t most) {
  if (columns <= most) return columns;
  const int64_t least = std::max(most / 8, lanes);
  if (columns % lanes == 0) {
    if (const int64_t vectors = DivisorWithin(columns / lanes, least / lanes, most / lanes))
      return vectors * lanes;
  }
  return DivisorWithin(columns, least, 2 * most);
}

// Makes two axes of one, and leaves the order to the caller.
void Split(LoopPlan& plan, int64_t axis, int64_t inner_extent) {
  plan.extents.insert(plan.extents.begin() + axis, plan.extents[axis] / inner_extent);
  plan.extents[axis + 1] = inner_extent;
  plan.serial.insert(plan.serial.begin() + axis, plan.serial[axis]);
}

}  // namespace

void CutIntoPanels(LoopPlan& plan, int64_t sums, const Tuning& tuning) {
  const int64_t last = std::ssize(plan.extents) - 1;
  if (plan.vector_axis != last || plan.serial[last] || plan.uneven ||
      plan.outer == std::ssize(plan.order) || plan.extents[last] < 2 * int64_t{plan.lanes}) {
    return;
  }
  const int64_t row_axis = plan.order.back();
  const int64_t terms = Product(Pick(plan.extents, DimSpan(plan.order).subspan(plan.outer)));
  const int64_t rows =
      DivisorWithin(plan.extents[row_axis], tuning.block_rows / 2, tuning.block_rows);
  int64_t most = std::min(tuning.panel_columns, tuning.max_panel_totals / sums);
  if (plan.outer == 0) most = std::min(most, plan.extents[last] / 2);  // They are the only tasks.
  const int64_t width = PanelWidth(plan.extents[last], plan.lanes, most);
  if (rows == 0 || width == 0 || terms < 2 * rows || terms / rows > tuning.max_panel_blocks) return;

  Split(plan, last, width);
  Split(plan, row_axis, rows);
  plan.vector_axis = last + 2;
  plan.order.clear();
  for (const bool serial : {false, true}) {
    plan.outer = std::ssize(plan.order);
    for (int64_t axis = 0; axis < plan.vector_axis; ++axis) {
      if (plan.serial[axis] == serial) plan.order.push_back(axis);
    }
  }
  plan.order.insert(plan.order.end() - 1, plan.vector_axis);
  plan.totals = LoopPlan::Totals::kInPanel;
  plan.step = 1;
}

}  // namespace hlod::cpu
