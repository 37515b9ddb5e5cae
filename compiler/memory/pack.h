#ifndef HLOD_COMPILER_MEMORY_PACK_H_
#define HLOD_COMPILER_MEMORY_PACK_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"

namespace hlod {

inline constexpr int64_t kPackAlignment = 64;

struct Lifetime {
  int64_t bytes;
  int64_t start;  // Both ends are included.
  int64_t end;
};

// Memory that belongs to something else from some time on, and can be borrowed before it.
struct SpareRoom {
  int64_t bytes;
  int64_t taken_at;
};

struct Packing {
  static constexpr int32_t kArena = -1;
  struct Place {
    int32_t room = kArena;
    int64_t offset = 0;
  };
  std::vector<Place> places;  // One for each lifetime.
  int64_t arena_bytes = 0;    // Saturates.
};

// Places blocks so that those that are live together do not overlap, in spare room where they fit
// and otherwise in an arena that it keeps small. Takes O(n log n) time.
Packing Pack(absl::Span<const Lifetime> blocks, absl::Span<const SpareRoom> rooms);

}  // namespace hlod

#endif  // HLOD_COMPILER_MEMORY_PACK_H_
