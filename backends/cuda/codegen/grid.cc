#include "backends/cuda/codegen/grid.h"

#include <utility>

#include "compiler/kernel/operators.h"

namespace hlod::cuda {
namespace {

using kernel::Element;
using kernel::Elements;
using kernel::Index;
using kernel::Type;
using kernel::Value;

ElementType HeldTypeOf(ElementType type) {
  return IsComplex(type) ? type : kernel::ComputeTypeOf(type);
}

int64_t ArrayBytes(ElementType type, int64_t count) {
  return CeilDiv(count * ByteWidth(HeldTypeOf(type)), 16) * 16;
}

// Threads pass each other 32 bits at a time.
Value ReadWords(Value x, Value thread) {
  kernel::Builder& builder = *x.builder;
  if (x.type() == Type::kPred) return builder.ReadThread(Cast(x, Type::kU32), thread) != 0;
  const Value bits = AsUnsigned(x);
  Value read = Cast(builder.ReadThread(Cast(bits, Type::kU32), thread), bits.type());
  if (BitWidth(x.type()) == 64) {
    read = read | Cast(builder.ReadThread(Cast(bits >> 32, Type::kU32), thread), Type::kU64) << 32;
  }
  return Bitcast(read, x.type());
}

}  // namespace

int64_t Slots::Bytes(const Types& types, int64_t count) {
  int64_t bytes = 0;
  for (ElementType type : types) bytes += ArrayBytes(type, count);
  return bytes;
}

void Slots::ForEachArray(absl::FunctionRef<void(const kernel::Array&, ElementType)> visit) const {
  int64_t offset = 0;
  for (ElementType type : types_) {
    visit({buffer_, -offset / ByteWidth(HeldTypeOf(type))}, HeldTypeOf(type));
    offset += ArrayBytes(type, count_);
  }
}

Elements Slots::Load(const Index& slot) const {
  Elements values;
  ForEachArray([&](const kernel::Array& array, ElementType type) {
    values.push_back(LoadElement(algebra_, array, type, slot));
  });
  return values;
}

void Slots::Store(const Index& slot, const Elements& values) const {
  const Element* next = values.begin();
  ForEachArray([&](const kernel::Array& array, ElementType type) {
    StoreElement(algebra_, array, type, slot, *next++);
  });
}

void Grid::ForEachBlock(int64_t count, Body body) {
  if (is_one_block_) return algebra_.For(count, body);
  blocks_ = count;
  body(algebra_.Atom(builder().Task(), {0, count - 1}));
}

void Grid::ForEachThread(int64_t count, Body body) {
  ForEachBlock(CeilDiv(count, kThreads),
               [&](const Index& block) { IfBelow(block * kThreads + thread(), count, body); });
}

void Grid::IfBelow(const Index& index, int64_t limit, Body body) const {
  if (algebra_.RangeOf(index).high < limit) return body(index);
  builder().If(algebra_.Within(index, 0, limit), 1, [&] {
    // A node has one range wherever it is used. The variable gives a node that only this block has.
    const Value value = Cast(algebra_.ValueOf(index), limit < INT32_MAX ? Type::kS32 : Type::kS64);
    body(algebra_.Atom(builder().Get(builder().NewVariable(value)), {0, limit - 1}));
  });
}

Slots Grid::Exchange(const Types& types, int64_t count) {
  if (std::exchange(has_exchanged_, true) || is_one_block_) builder().Barrier();
  return {algebra_, builder().Shared(reserved_bytes_, Slots::Bytes(types, count)), types, count};
}

Elements Grid::ReadThread(Elements values, Value thread) const {
  for (Element& x : values) {
    x.real = ReadWords(x.real, thread);
    if (x.imag) x.imag = ReadWords(x.imag, thread);
  }
  return values;
}

Elements Grid::MergeInWarp(Elements values, int64_t low, int64_t high, Merge merge) const {
  for (int64_t bit = low; bit < std::min(high, kWarp); bit *= 2) {
    values = merge(values, ReadThread(values, builder().Thread() ^ bit));
  }
  return values;
}

}  // namespace hlod::cuda
