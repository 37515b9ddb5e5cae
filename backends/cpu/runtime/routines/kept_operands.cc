#include "backends/cpu/runtime/routines/kept_operands.h"

#include <algorithm>

#include "backends/cpu/runtime/routines/gemm.h"
#include "backends/cpu/runtime/routines/matrix_product.h"

namespace hlod::cpu {
namespace {

// A larger operand would not stay in the L2 cache, so reading it back costs as much as packing it.
constexpr int64_t kMaxSlotBytes = 1 << 20;
constexpr int64_t kMaxBytes = 16 << 20;  // For each thread.
constexpr int64_t kMaxSlotsOfProduct = 16;

}  // namespace

KeptOperands::KeptOperands(const wire::Program& program, Isa isa, int threads)
    : program_(program), isa_(isa), threads_(threads) {
  for (const wire::Step& step : program.sequences().rbegin()->steps()) {
    used_bytes_ = used_slots_ = 0;
    AddStep(step, 1);
    bytes_ = std::max(bytes_, used_bytes_);
    slot_count_ = std::max(slot_count_, used_slots_);
  }
}

KeptSlots KeptOperands::SlotsOf(const wire::LibraryCall& call) const {
  const auto found = slots_.find(&call);
  return found != slots_.end() ? found->second : KeptSlots();
}

void KeptOperands::AddStep(const wire::Step& step, int64_t tiles) {
  auto add_sequence = [&](int32_t number, int64_t tiles_inside) {
    for (const wire::Step& each : program_.sequences(number).steps()) AddStep(each, tiles_inside);
  };
  if (step.library_call().routine() == routines::kMatrixProduct &&
      !step.library_call().is_foreign())
    AddProduct(step, tiles);
  if (step.has_tiles()) add_sequence(step.tiles().body(), step.tiles().count());
  if (step.has_loop()) {
    if (!step.loop().has_trips()) add_sequence(step.loop().condition(), 1);
    add_sequence(step.loop().body(), 1);
  }
  for (const int32_t branch : step.branch().branches()) add_sequence(branch, 1);
}

void KeptOperands::AddProduct(const wire::Step& step, int64_t tiles) {
  wire::MatrixProduct product;
  if (!product.ParseFromString(step.library_call().attributes()) || product.has_narrow()) return;
  const ProductSizes sizes = SizesOf(product);
  const bool serves_several_tiles =
      tiles > sizes.batch && step.addresses(1).space() != wire::Address::TILE;
  if (!product.rhs_is_loop_invariant() && !serves_several_tiles) return;

  // Outside tiles, a thread may get only some of the columns.
  const int64_t whole = BytesWorthKeeping(
      static_cast<ElementType>(product.type()), isa_,
      {sizes.depth, product.columns(), product.rhs_depth_stride(), product.rhs_column_stride()});
  if (whole == 0 || whole > kMaxSlotBytes * (tiles > 1 ? 1 : threads_)) return;
  KeptSlots slots = {.first = used_slots_,
                     .count = 1,
                     .offset = used_bytes_,
                     .bytes = std::min(whole, kMaxSlotBytes)};
  if (product.rhs_is_loop_invariant() && sizes.batch <= kMaxSlotsOfProduct)
    slots.count = sizes.batch;
  if (used_bytes_ + slots.count * slots.bytes > kMaxBytes) return;
  used_bytes_ += slots.count * slots.bytes;
  used_slots_ += slots.count;
  slots_[&step.library_call()] = slots;
}

}  // namespace hlod::cpu
