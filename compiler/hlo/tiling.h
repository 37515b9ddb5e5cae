#ifndef HLOD_COMPILER_HLO_TILING_H_
#define HLOD_COMPILER_HLO_TILING_H_

#include <cstdint>

namespace hlod {

// How a tiled fusion cuts its arrays. Each array is seen as equal parts, which are runs of its
// elements in row-major order, and a tile takes some neighbouring parts of all arrays:
//
//   even:    | 0 | 1 | 2 | 3 |         4 tiles of one part
//   uneven:  | 0 0 0 | 1 1 1 | 2 |     3 tiles, of 7 parts and 3 parts to a tile
struct Tiling {
  static Tiling Uneven(int64_t parts, int64_t parts_per_tile) {
    const int64_t count = (parts + parts_per_tile - 1) / parts_per_tile;
    return parts % parts_per_tile == 0 ? Tiling{count} : Tiling{count, parts, parts_per_tile};
  }

  bool is_even() const { return uneven_parts == 0; }
  int64_t parts() const { return is_even() ? count : uneven_parts; }
  int64_t parts_per_tile() const { return is_even() ? 1 : uneven_parts_per_tile; }

  // How many of an array's elements, rows or bytes a whole tile has.
  int64_t ShareOf(int64_t total) const { return total / parts() * parts_per_tile(); }

  bool operator==(const Tiling&) const = default;

  int64_t count = 0;
  int64_t uneven_parts = 0;  // Both are 0 unless the last tile is shorter than the others.
  int64_t uneven_parts_per_tile = 0;
};

}  // namespace hlod

#endif  // HLOD_COMPILER_HLO_TILING_H_
