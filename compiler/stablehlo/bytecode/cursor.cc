#include "compiler/stablehlo/bytecode/cursor.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"

namespace hlod::mlir {

void Cursor::Fail(const absl::Status& status) {
  if (status.ok() || !ok()) return;
  file_->status = {status.code(), absl::StrCat("byte ", offset(), ": ", status.message())};
}

uint64_t Cursor::Fitting(uint64_t count) {
  if (count > rest_.size()) Fail("the bytecode is cut short or damaged");
  return ok() ? count : 0;
}

std::string_view Cursor::Bytes(uint64_t count) {
  const std::string_view taken = rest_.substr(0, Fitting(count));
  rest_.remove_prefix(taken.size());
  return taken;
}

uint8_t Cursor::Byte() {
  const std::string_view byte = Bytes(1);
  return byte.empty() ? 0 : byte[0];
}

// The zeros at the low end of the first byte count the bytes that follow it.
uint64_t Cursor::Number() {
  const uint8_t first = Byte();
  if ((first & 1) != 0) return first >> 1;
  const int more = std::countr_zero(first);
  uint64_t high = 0;
  std::ranges::copy(Bytes(more), reinterpret_cast<char*>(&high));
  return more == 8 ? high : (high << 8 | first) >> (more + 1);
}

int64_t Cursor::Signed() {
  const uint64_t zigzag = Number();
  return static_cast<int64_t>(zigzag >> 1 ^ -(zigzag & 1));
}

Cursor::Flagged Cursor::NumberWithFlag() {
  const uint64_t both = Number();
  return {both >> 1, (both & 1) != 0};
}

Cursor::Section Cursor::NextSection() {
  constexpr int kIsAligned = 0x80;
  const int head = Byte();
  const uint64_t size = Number();
  if ((head & kIsAligned) != 0) {
    const uint64_t alignment = Number();
    if (!std::has_single_bit(alignment)) Fail("a section's alignment is no power of two");
    Bytes(-offset() & (alignment - 1));
  }
  return {head & ~kIsAligned, Bytes(size)};
}

Dims Cursor::SignedList() {
  Dims numbers(Count());
  for (int64_t& number : numbers) number = Signed();
  return numbers;
}

bool Cursor::InTable(uint64_t index, size_t size, std::string_view thing) {
  if (index >= size) Fail(absl::StrCat("there is no ", thing, " ", index));
  return ok();
}

}  // namespace hlod::mlir
