#include "compiler/memory/pack.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <queue>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace hlod {
namespace {

// Placing by size is quadratic, so only this many of the largest blocks and rooms take part.
constexpr size_t kMaxPlacedBySize = 1024;
constexpr size_t kMaxRooms = 256;
constexpr int64_t kSaturated = int64_t{1} << 61;

int64_t Aligned(int64_t bytes) { return (bytes + kPackAlignment - 1) & -kPackAlignment; }
int64_t Sum(int64_t a, int64_t b) {
  return std::min(std::min(a, kSaturated) + std::min(b, kSaturated), kSaturated);
}

// The blocks in one room or in the arena, by offset.
class Shelf {
 public:
  // The lowest offset at which `block` meets nothing that is live with it.
  int64_t FirstFit(const Lifetime& block) const {
    int64_t offset = 0;
    for (const auto& [start, other] : placed_) {
      if (other.end < block.start || other.start > block.end) continue;
      if (Sum(offset, block.bytes) <= start) break;
      offset = std::max(offset, Sum(start, Aligned(other.bytes)));
    }
    return offset;
  }

  void Put(int64_t offset, const Lifetime& block) {
    placed_.emplace(std::ranges::upper_bound(placed_, offset, {}, &Entry::first), offset, block);
  }

 private:
  using Entry = std::pair<int64_t, Lifetime>;
  std::vector<Entry> placed_;
};

template <typename T>
std::vector<int32_t> LargestFirst(absl::Span<const T> items) {
  std::vector<int32_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::ranges::greater(),
                           [&](int32_t i) { return items[i].bytes; });
  return order;
}

// In order of time, each block takes the place of a dead one of its size, or a new one on top.
void PlaceByTime(absl::Span<const Lifetime> blocks, absl::Span<int32_t> numbers, Packing& packing) {
  std::ranges::stable_sort(numbers, {}, [&](int32_t i) { return blocks[i].start; });
  absl::flat_hash_map<int64_t, std::vector<int64_t>> free_by_size;
  using Death = std::pair<int64_t, int32_t>;
  std::priority_queue<Death, std::vector<Death>, std::greater<>> live;
  for (int32_t number : numbers) {
    for (; !live.empty() && live.top().first < blocks[number].start; live.pop()) {
      const int32_t dead = live.top().second;
      free_by_size[Aligned(blocks[dead].bytes)].push_back(packing.places[dead].offset);
    }
    std::vector<int64_t>& free = free_by_size[Aligned(blocks[number].bytes)];
    if (free.empty()) {
      free.push_back(packing.arena_bytes);
      packing.arena_bytes = Sum(packing.arena_bytes, Aligned(blocks[number].bytes));
    }
    packing.places[number].offset = free.back();
    free.pop_back();
    live.emplace(blocks[number].end, number);
  }
}

}  // namespace

Packing Pack(absl::Span<const Lifetime> blocks, absl::Span<const SpareRoom> rooms) {
  Packing packing = {.places = std::vector<Packing::Place>(blocks.size())};
  std::vector<int32_t> order = LargestFirst(blocks);
  std::vector<int32_t> usable = LargestFirst(rooms);
  usable.resize(std::min(usable.size(), kMaxRooms));
  std::ranges::reverse(usable);

  absl::flat_hash_map<int32_t, Shelf> shelves;
  const size_t by_size = std::min(order.size(), kMaxPlacedBySize);
  for (int32_t number : absl::MakeSpan(order).first(by_size)) {
    const Lifetime& block = blocks[number];
    Packing::Place place = {Packing::kArena, shelves[Packing::kArena].FirstFit(block)};
    // Reusing the arena keeps the cache warm, so rooms serve only what would make it grow.
    for (int32_t room : usable) {
      if (Sum(place.offset, block.bytes) <= packing.arena_bytes) break;
      if (rooms[room].bytes < block.bytes || rooms[room].taken_at <= block.end) continue;
      const int64_t offset = shelves[room].FirstFit(block);
      if (offset + block.bytes > rooms[room].bytes) continue;
      place = {room, offset};
      break;
    }
    shelves[place.room].Put(place.offset, block);
    packing.places[number] = place;
    if (place.room == Packing::kArena) {
      packing.arena_bytes = std::max(packing.arena_bytes, Sum(place.offset, Aligned(block.bytes)));
    }
  }
  PlaceByTime(blocks, absl::MakeSpan(order).subspan(by_size), packing);
  return packing;
}

}  // namespace hlod
