#include "backends/cpu/runtime/routines/sort.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>
#include <vector>

#include "backends/cpu/runtime/routines/key_sort.h"
#include "backends/cpu/runtime/routines/poll.h"

namespace hlod::cpu {
namespace {

// A short row is soon sorted, and polls within it would slow it by a third.
constexpr int64_t kMinPolledLength = 1 << 20;

// Each thread moves its items to and fro between two arrays.
int64_t BytesToSort(int64_t count, bool wide_keys) {
  return 2 * count *
         static_cast<int64_t>(wide_keys ? sizeof(Item<uint64_t>) : sizeof(Item<uint32_t>));
}

// How many candidates a top-k gathers at a time.
int64_t RoomFor(const wire::TopK& top) {
  return std::min(top.length(), top.k() <= 8 ? 24 : 6 * top.k());
}

// A client's comparator need not be a strict weak order, with which std::stable_sort could leave
// its range.
template <typename Key, typename Less>
Item<Key>* MergeSort(Item<Key>* items, Item<Key>* spare, int64_t count, Less less, auto poll) {
  for (int64_t run = 1; run < count && !poll.cancel; run *= 2, std::swap(items, spare)) {
    for (int64_t start = 0; start < count; start += 2 * run) {
      const int64_t middle = std::min(start + run, count);
      const int64_t end = std::min(middle + run, count);
      for (int64_t out = start, left = start, right = middle; out < end; ++out) {
        if (poll.IsCancelled()) return items;
        const bool from_right =
            left == middle || (right < end && less(items[right].position, items[left].position));
        spare[out] = items[from_right ? right++ : left++];
      }
    }
  }
  return items;
}

template <int kWidth = 1, typename Key>
void Permute(const Item<Key>* order, int64_t count, int width, const char* from, char* to,
             auto poll) {
  if constexpr (kWidth < 16) {
    if (width != kWidth) return Permute<2 * kWidth>(order, count, width, from, to, poll);
  }
  poll.ForEach(count, [&](int64_t i) {
    std::memcpy(to + i * kWidth, from + int64_t{order[i].position} * kWidth, kWidth);
  });
}

// Writes `count` results of each array, from `first` on in the row that starts at `row`.
template <typename Key>
void WriteResults(const wire::Sort& sort, const std::vector<Pointer>& pointers, const Frame& frame,
                  bool has_keys, const Item<Key>* order, int64_t row, int64_t first, int64_t count,
                  auto poll) {
  const int arrays = sort.widths_size();
  if (has_keys) {
    Key* keys = reinterpret_cast<Key*>(frame.Resolve(pointers[arrays])) + row + first;
    poll.ForEach(count, [&](int64_t i) { keys[i] = order[i].key; });
  }
  for (int i = has_keys ? 1 : 0; i < arrays; ++i) {
    const int width = sort.widths(i);
    Permute(order, count, width, frame.Resolve(pointers[i]) + row * width,
            frame.Resolve(pointers[arrays + i]) + (row + first) * width, poll);
  }
}

// Sharing out a row doubles its work, unless it is too long for the cache anyway.
bool SharesRows(const wire::Sort& sort, int64_t threads) {
  return sort.rows() < threads && sort.length() >= (3 * sort.rows() <= threads ? 1 << 16 : 1 << 19);
}

template <typename Key>
absl::Status SortSharedRows(const wire::Sort& sort, const std::vector<Pointer>& pointers,
                            const Frame& frame) {
  const int64_t length = sort.length();
  auto sort_all = [&](int64_t, int64_t, char* memory) {
    for (int64_t row = 0; row < sort.rows() * length; row += length) {
      const Key* keys = reinterpret_cast<const Key*>(frame.Resolve(pointers[0])) + row;
      SampleSort(keys, length, memory, frame)
          .Run([&](const Item<Key>* order, int64_t count, int64_t first) {
            WriteResults(sort, pointers, frame, true, order, row, first, count,
                         Poll<>{*frame.cancel});
          });
    }
  };
  return frame.ParallelRanges(1, 0, BytesToSort(length, sizeof(Key) == 8), sort_all);
}

template <typename Key, bool kIsLong>
absl::Status Sort(const wire::Sort& sort, const std::vector<Pointer>& pointers,
                  KernelFunction comparator, const Frame& frame) {
  if (comparator == nullptr && SharesRows(sort, frame.threads()))
    return SortSharedRows<Key>(sort, pointers, frame);
  const Poll<kIsLong> poll{*frame.cancel};
  const int64_t length = sort.length();
  const int arrays = sort.widths_size();
  const double cycles = static_cast<double>(sort.rows() * length) *
                        (comparator != nullptr ? 20 * std::log2(length + 1) : 20);
  return frame.ParallelRanges(
      sort.rows(), cycles, BytesToSort(length, sizeof(Key) == 8),
      [&](int64_t begin, int64_t end, char* memory) {
        char answer = 0;
        std::vector<char*> addresses(arrays);
        for (int i = 0; i < arrays; ++i) addresses[i] = frame.Resolve(pointers[i]);
        addresses.insert(addresses.end(),
                         {&answer, reinterpret_cast<char*>(const_cast<CancelFlag*>(frame.cancel))});
        auto* items = reinterpret_cast<Item<Key>*>(memory);
        for (int64_t first = begin * length; first < end * length; first += length) {
          const Key* keys =
              comparator != nullptr ? nullptr : reinterpret_cast<const Key*>(addresses[0]) + first;
          poll.ForEach(length, [&](int64_t i) {
            items[i] = {keys != nullptr ? keys[i] : 0, static_cast<uint32_t>(i)};
          });
          auto less = [&](int64_t a, int64_t b) {
            comparator(addresses.data(), first + a, first + b);
            return answer != 0;
          };
          const Item<Key>* order = keys != nullptr
                                       ? SortItems(items, items + length, length, poll)
                                       : MergeSort(items, items + length, length, less, poll);
          WriteResults(sort, pointers, frame, keys != nullptr, order, first, 0, length, poll);
        }
      });
}

// Gathers candidates until there are `room`, then keeps the best k. From then on, only a key below
// the k-th is a candidate, and few are.
template <typename Key>
const Item<Key>* Smallest(const Key* keys, int64_t length, int64_t k, int64_t room,
                          Item<Key>* items, auto poll) {
  constexpr int64_t kBlock = 16;
  int64_t count = std::min(length, room);
  poll.ForEach(count, [&](int64_t i) { items[i] = {keys[i], static_cast<uint32_t>(i)}; });
  for (int64_t next = count;;) {
    const Item<Key>* sorted = SortItems(items, items + room, count, poll);
    if (next == length || poll.IsCancelled()) return sorted;
    if (sorted != items) std::copy_n(sorted, k, items);
    const Key bound = items[k - 1].key;
    for (count = k; next < length && count < room;) {
      if (next + kBlock <= length) {
        uint32_t below = 0;
        for (int64_t i = 0; i < kBlock; ++i) below += keys[next + i] < bound ? 1 : 0;
        if (below == 0) {
          next += kBlock;
          continue;
        }
      }
      for (const int64_t end = std::min(next + std::min(kBlock, room - count), length); next < end;
           ++next) {
        items[count] = {keys[next], static_cast<uint32_t>(next)};
        count += keys[next] < bound ? 1 : 0;
      }
    }
  }
}

template <typename Key, bool kIsLong>
absl::Status TopK(const wire::TopK& top, const std::vector<Pointer>& pointers, const Frame& frame) {
  const Poll<kIsLong> poll{*frame.cancel};
  const int64_t k = top.k();
  const int64_t room = RoomFor(top);
  const auto cycles = static_cast<double>(top.rows() * (top.length() + 60 * room));
  return frame.ParallelRanges(
      top.rows(), cycles, BytesToSort(room, sizeof(Key) == 8),
      [&](int64_t begin, int64_t end, char* memory) {
        const auto* keys = reinterpret_cast<const Key*>(frame.Resolve(pointers[0]));
        auto* values = reinterpret_cast<Key*>(frame.Resolve(pointers[1]));
        auto* positions = reinterpret_cast<uint32_t*>(frame.Resolve(pointers[2]));
        for (int64_t row = begin; row < end; ++row) {
          const Item<Key>* best = Smallest(keys + row * top.length(), top.length(), k, room,
                                           reinterpret_cast<Item<Key>*>(memory), poll);
          poll.ForEach(k, [&](int64_t i) {
            values[row * k + i] = best[i].key;
            positions[row * k + i] = best[i].position;
          });
        }
      });
}

}  // namespace

LoadedStep LoadSort(const wire::Sort& sort, const CallContext& context) {
  const KernelFunction comparator = context.kernels.empty() ? nullptr : context.kernels[0];
  const bool wide = comparator == nullptr && sort.widths(0) == 8;
  auto* run = wide ? Sort<uint64_t, false> : Sort<uint32_t, false>;
  if (sort.length() >= kMinPolledLength) run = wide ? Sort<uint64_t, true> : Sort<uint32_t, true>;
  auto step = [run, sort, pointers = context.pointers, comparator](const Frame& frame) {
    return run(sort, pointers, comparator, frame);
  };
  return Step{std::move(step), ThreadsFor(sort.rows()) * BytesToSort(sort.length(), wide)};
}

LoadedStep LoadTopK(const wire::TopK& top_k, const CallContext& context) {
  const bool wide = top_k.width() == 8;
  auto* run = wide ? TopK<uint64_t, false> : TopK<uint32_t, false>;
  if (top_k.length() >= kMinPolledLength) run = wide ? TopK<uint64_t, true> : TopK<uint32_t, true>;
  auto step = [run, top_k, pointers = context.pointers](const Frame& frame) {
    return run(top_k, pointers, frame);
  };
  return Step{std::move(step), ThreadsFor(top_k.rows()) * BytesToSort(RoomFor(top_k), wide)};
}

}  // namespace hlod::cpu
