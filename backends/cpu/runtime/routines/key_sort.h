// Stable sorts of positions by unsigned keys.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_KEY_SORT_H_
#define HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_KEY_SORT_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "backends/cpu/runtime/frame.h"
#include "backends/cpu/runtime/routines/poll.h"

namespace hlod::cpu {

inline constexpr int64_t kMinRadixLength = 48;
inline constexpr int64_t kMinWideDigitLength = 1500;

template <typename Key>
struct Item {
  Key key;
  uint32_t position;
  auto operator<=>(const Item&) const = default;
};

// Least significant digit first. Returns `items` or `spare`, whichever holds the result.
template <typename Key, int kDigitBits>
Item<Key>* RadixSort(Item<Key>* items, Item<Key>* spare, int64_t count, auto poll) {
  constexpr int kDigits = (8 * sizeof(Key) + kDigitBits - 1) / kDigitBits;
  auto digit = [](Key key, int number) {
    return key >> (number * kDigitBits) & ((1 << kDigitBits) - 1);
  };
  std::array<std::array<uint32_t, 1 << kDigitBits>, kDigits> places{};
  poll.ForEach(count, [&](int64_t i) {
    for (int number = 0; number < kDigits; ++number) ++places[number][digit(items[i].key, number)];
  });
  for (int number = 0; number < kDigits; ++number) {
    auto& next = places[number];
    if (next[digit(items[0].key, number)] == count) continue;
    std::exclusive_scan(next.begin(), next.end(), next.begin(), uint32_t{0});
    const auto place = [&](int64_t i) { spare[next[digit(items[i].key, number)]++] = items[i]; };
    poll.ForEach(count, place, 32);  // Each may touch a new huge page, which can take milliseconds.
    std::swap(items, spare);
  }
  return items;
}

// Equal keys must be in the order of their positions already.
template <typename Key>
Item<Key>* SortItems(Item<Key>* items, Item<Key>* spare, int64_t count, auto poll) {
  if (count >= kMinWideDigitLength) return RadixSort<Key, 11>(items, spare, count, poll);
  if (count >= kMinRadixLength) return RadixSort<Key, 8>(items, spare, count, poll);
  // An item's rank is the number that go before it, and counting takes no branch.
  for (int64_t i = 0; i < count; ++i) {
    uint32_t rank = 0;
    for (int64_t j = 0; j < i; ++j) rank += items[j].key <= items[i].key ? 1 : 0;
    for (int64_t j = i + 1; j < count; ++j) rank += items[j].key < items[i].key ? 1 : 0;
    spare[rank] = items[i];
  }
  return spare;
}

// Sorts one long row on all threads. Splitters from a sample deal the items into buckets, in their
// order, and each bucket is then sorted within the cache.
template <typename Key>
class SampleSort {
 public:
  SampleSort(const Key* keys, int64_t length, char* memory, const Frame& frame)
      : keys_(keys),
        length_(length),
        items_(reinterpret_cast<Item<Key>*>(memory)),
        frame_(frame),
        poll_{*frame.cancel} {}

  // Calls `take` with each sorted bucket, and the place of its first item.
  void Run(absl::FunctionRef<void(const Item<Key>* order, int64_t count, int64_t first)> take) {
    ChooseSplitters();
    auto* buckets = reinterpret_cast<uint8_t*>(items_ + length_);
    std::vector<std::array<uint32_t, kBuckets>> places(kChunks);
    ForEachItem(
        [&](int64_t chunk, int64_t i) { ++places[chunk][buckets[i] = BucketOf(keys_[i])]; });
    std::array<int64_t, kBuckets + 1> starts{};
    for (int64_t bucket = 0, next = 0; bucket < kBuckets; starts[++bucket] = next) {
      for (auto& chunk : places) next += std::exchange(chunk[bucket], next);
    }
    ForEachItem([&](int64_t chunk, int64_t i) {
      items_[places[chunk][buckets[i]]++] = {keys_[i], static_cast<uint32_t>(i)};
    });
    frame_.ParallelRanges(kBuckets, Cycles(), [&](int64_t begin, int64_t end) {
      for (int64_t bucket = begin; bucket < end && !poll_.IsCancelled(); ++bucket) {
        Item<Key>* first = items_ + starts[bucket];
        const int64_t count = starts[bucket + 1] - starts[bucket];
        take(SortItems(first, first + length_, count, poll_), count, starts[bucket]);
      }
    });
  }

 private:
  static constexpr int64_t kBuckets = 128;
  static constexpr int64_t kChunks = 128;
  static constexpr int64_t kSamplesPerBucket = 8;

  double Cycles() const { return 10 * static_cast<double>(length_); }

  // The samples are unevenly spaced, so that no period in the keys meets them.
  void ChooseSplitters() {
    std::array<Key, kBuckets * kSamplesPerBucket> sample;
    for (uint64_t i = 0; i < sample.size(); ++i)
      sample[i] = keys_[(i * 0x9E3779B97F4A7C15 >> 32) * length_ >> 32];
    std::ranges::sort(sample);
    for (int64_t i = 0; i < kBuckets; ++i) splitters_[i] = sample[i * kSamplesPerBucket];
  }

  uint8_t BucketOf(Key key) const {
    int64_t bucket = 0;
#pragma unroll
    for (int64_t step = kBuckets / 2; step > 0; step /= 2)
      bucket += __builtin_unpredictable(key >= splitters_[bucket + step]) ? step : 0;
    return static_cast<uint8_t>(bucket);
  }

  void ForEachItem(auto body) {
    frame_.ParallelRanges(kChunks, Cycles(), [&](int64_t begin, int64_t end) {
      for (int64_t chunk = begin; chunk < end; ++chunk) {
        const int64_t first = length_ * chunk / kChunks;
        poll_.ForEach(length_ * (chunk + 1) / kChunks - first,
                      [&](int64_t i) { body(chunk, first + i); });
      }
    });
  }

  const Key* keys_;
  int64_t length_;
  Item<Key>* items_;  // And as many spare ones.
  const Frame& frame_;
  Poll<> poll_;
  std::array<Key, kBuckets> splitters_;
};

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_KEY_SORT_H_
