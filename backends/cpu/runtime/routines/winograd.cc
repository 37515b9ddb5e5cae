#include "backends/cpu/runtime/routines/winograd.h"

#include <algorithm>
#include <array>
#include <memory>

#include "backends/cpu/runtime/float_mode.h"
#include "backends/cpu/runtime/routines/gemm_tile.h"
#include "backends/cpu/runtime/routines/vectors.h"
#include "compiler/hlo/shape.h"

namespace hlod::cpu {
namespace {

// A task takes at most this many tiles and features, and that many channels at a time, which keeps
// its arrays in the L2 cache.
constexpr int64_t kTiles = 60;
constexpr int64_t kBlock = 64;
constexpr int64_t kMinTiles = 24;
constexpr int64_t kPoints = 16;

// A line of padding keeps the points from all falling into one set of the cache.
struct alignas(64) Transformed {
  float filter[kPoints][kBlock * kBlock + 16];   // In panels, as the tiles of a product read them.
  float inputs[kPoints][kTiles * kBlock + 16];   // By tile and channel.
  float outputs[kPoints][kTiles * kBlock + 16];  // By tile and feature.
};

Transformed& ThreadArrays() {
  thread_local const auto kArrays = std::make_unique<Transformed>();
  return *kArrays;
}

template <int64_t kStride>
constexpr auto kMultiples = [] {
  std::array<int64_t, kBlock> offsets{};
  for (int64_t i = 0; i < kBlock; ++i) offsets[i] = i * kStride;
  return offsets;
}();

int64_t TileCount(const Winograd& w) {
  return w.images * CeilDiv(w.height, 2) * CeilDiv(w.width, 2);
}

template <int kBytes, int kVectors>
class Task {
 public:
  HLOD_INLINE Task(const Winograd& w, int64_t task) : w_(w) {
    const int64_t feature_blocks = CeilDiv(w.features, kBlock);
    const int64_t tiles = TileCount(w);
    const int64_t chunks = CeilDiv(tiles, kTiles);
    const int64_t chunk = task / feature_blocks;
    const int64_t first = tiles / chunks * chunk + std::min(chunk, tiles % chunks);
    tiles_ = tiles / chunks + (chunk < tiles % chunks ? 1 : 0);
    first_feature_ = task % feature_blocks * kBlock;
    features_ = std::min(kBlock, w.features - first_feature_);
    const int64_t across = CeilDiv(w.width, 2);
    const int64_t down = CeilDiv(w.height, 2);
    for (int64_t i = 0; i < tiles_; ++i) {
      const int64_t tile = first + i;
      places_[i] = {tile / across / down, tile / across % down * 2, tile % across * 2};
    }
  }

  HLOD_INLINE bool Run() {
    const ScopedFloatMode mode(ScopedFloatMode::kFlushSubnormals);
    for (int64_t first = 0; first < w_.channels; first += kBlock) {
      const int64_t channels = std::min(kBlock, w_.channels - first);
      TransformFilter(first, channels);
      for (int64_t tile = 0; tile < tiles_; ++tile) TransformInputs(tile, first, channels);
      Multiply(first, channels);
    }
    V zeros = {};  // Or NaN, from any output that is not finite.
    for (int64_t tile = 0; tile < tiles_; ++tile) TransformOutputs(tile, zeros);
    return __builtin_reduce_or(zeros != 0) == 0;
  }

 private:
  using V = Vector<float, kBytes>;
  static constexpr int64_t kLanes = kBytes / sizeof(float);
  static constexpr int64_t kPanel = kVectors * kLanes;

  struct Place {
    int64_t image;
    int64_t y;
    int64_t x;
  };

  const float* FilterAt(int64_t tap, int64_t channel) const {
    return w_.filter + (tap * w_.channels + channel) * w_.features + first_feature_;
  }

  // Stores that miss the L1 cache would wait for it one by one.
  HLOD_INLINE static void PrefetchPoints(const auto& points, int64_t at) {
#pragma unroll
    for (const float* point : points) __builtin_prefetch(point + at + 32, 1);
  }

  // G = [1 0 0; .5 .5 .5; .5 -.5 .5; 0 0 1]
  HLOD_INLINE void TransformFilter(int64_t first, int64_t channels) {
    for (int64_t c = 0; c < channels; ++c) {
      for (int64_t f = 0; f < features_; f += kLanes) {
        V rows[4][3];
#pragma unroll
        for (int64_t j = 0; j < 3; ++j) {
          const V middle = At<kBytes>(FilterAt(3 + j, first + c) + f).value;
          rows[0][j] = At<kBytes>(FilterAt(j, first + c) + f).value;
          rows[3][j] = At<kBytes>(FilterAt(6 + j, first + c) + f).value;
          rows[1][j] = (rows[0][j] + rows[3][j] + middle) * 0.5F;
          rows[2][j] = (rows[0][j] + rows[3][j] - middle) * 0.5F;
        }
        const int64_t at = f / kPanel * kPanel * kBlock + c * kPanel + f % kPanel;
        PrefetchPoints(arrays_.filter, at);
#pragma unroll
        for (int64_t i = 0; i < 4; ++i) {
          const V ends = rows[i][0] + rows[i][2];
          At<kBytes>(arrays_.filter[4 * i] + at).value = rows[i][0];
          At<kBytes>(arrays_.filter[4 * i + 1] + at).value = (ends + rows[i][1]) * 0.5F;
          At<kBytes>(arrays_.filter[4 * i + 2] + at).value = (ends - rows[i][1]) * 0.5F;
          At<kBytes>(arrays_.filter[4 * i + 3] + at).value = rows[i][2];
        }
      }
    }
  }

  // B' = [1 0 -1 0; 0 1 1 0; 0 -1 1 0; 0 1 0 -1]. Where a tile stands out over an odd edge, its
  // last row or column repeats, which changes only outputs that are not stored.
  HLOD_INLINE void TransformInputs(int64_t tile, int64_t first, int64_t channels) {
    const Place& place = places_[tile];
    const int64_t line = (w_.width + 2) * w_.channels;
    const float* corner =
        w_.input + (place.image * (w_.height + 2) + place.y) * line + place.x * w_.channels + first;
    const int64_t last_line = (place.y + 1 < w_.height ? 3 : 2) * line;
    const int64_t last_column = place.x + 1 < w_.width ? 3 : 2;
    for (int64_t c = 0; c < channels; c += kLanes) {
      V rows[4][4];
#pragma unroll
      for (int64_t j = 0; j < 4; ++j) {
        const float* top = corner + (j < 3 ? j : last_column) * w_.channels + c;
        const V second = At<kBytes>(top + line).value;
        const V third = At<kBytes>(top + 2 * line).value;
        rows[0][j] = At<kBytes>(top).value - third;
        rows[1][j] = second + third;
        rows[2][j] = third - second;
        rows[3][j] = second - At<kBytes>(top + last_line).value;
      }
      const int64_t at = tile * kBlock + c;
      PrefetchPoints(arrays_.inputs, at);
#pragma unroll
      for (int64_t i = 0; i < 4; ++i) {
        At<kBytes>(arrays_.inputs[4 * i] + at).value = rows[i][0] - rows[i][2];
        At<kBytes>(arrays_.inputs[4 * i + 1] + at).value = rows[i][1] + rows[i][2];
        At<kBytes>(arrays_.inputs[4 * i + 2] + at).value = rows[i][2] - rows[i][1];
        At<kBytes>(arrays_.inputs[4 * i + 3] + at).value = rows[i][1] - rows[i][3];
      }
    }
  }

  // Meanwhile, it prefetches for each point one tap of the next channels' filter, or the next
  // task's.
  HLOD_INLINE void Multiply(int64_t first, int64_t channels) {
    const bool is_last = first + channels == w_.channels;
    const int64_t next = is_last ? 0 : first + channels;
    const int64_t shift = is_last ? kBlock : 0;
    const int64_t iterations = CeilDiv(tiles_, kTileRows) * CeilDiv(features_, kPanel) * channels;
    for (int64_t point = 0; point < kPoints; ++point) {
      Prefetcher prefetcher;
      if (point < 9 && first_feature_ + shift < w_.features) {
        prefetcher =
            Prefetcher({reinterpret_cast<const char*>(FilterAt(point, next) + shift),
                        std::min(kBlock, w_.channels - next), 4 * features_, 4 * w_.features},
                       iterations);
      }
      for (int64_t f = 0; f < features_; f += kPanel) {
        MultiplyPanel<float, kBytes, kVectors>({.rows = tiles_,
                                                .columns = std::min(kPanel, features_ - f),
                                                .depth = channels,
                                                .a = arrays_.inputs[point],
                                                .row_offsets = kMultiples<kBlock>.data(),
                                                .depth_offsets = kMultiples<1>.data(),
                                                .b = arrays_.filter[point] + f * kBlock,
                                                .b_stride = kPanel,
                                                .c = arrays_.outputs[point] + f,
                                                .c_stride = kBlock,
                                                .accumulate = first > 0,
                                                .prefetcher = &prefetcher});
      }
    }
  }

  // A' = [1 1 1 0; 0 1 -1 -1]
  HLOD_INLINE void TransformOutputs(int64_t tile, V& zeros) {
    const Place& place = places_[tile];
    float* corner = w_.output + first_feature_ +
                    ((place.image * w_.height + place.y) * w_.width + place.x) * w_.features;
    for (int64_t f = 0; f < features_; f += kLanes) {
      V rows[2][4];
#pragma unroll
      for (int64_t j = 0; j < 4; ++j) {
        V column[4];
#pragma unroll
        for (int64_t i = 0; i < 4; ++i)
          column[i] = At<kBytes>(arrays_.outputs[4 * i + j] + tile * kBlock + f).value;
        rows[0][j] = column[0] + column[1] + column[2];
        rows[1][j] = column[1] - column[2] - column[3];
      }
#pragma unroll
      for (int64_t i = 0; i < 2; ++i) {
        if (place.y + i == w_.height) break;
        const V left = rows[i][0] + rows[i][1] + rows[i][2];
        const V right = rows[i][1] - rows[i][2] - rows[i][3];
        zeros += (left + right) * 0.0F;
        float* to = corner + i * w_.width * w_.features + f;
        At<kBytes>(to).value = left;
        if (place.x + 1 < w_.width) At<kBytes>(to + w_.features).value = right;
      }
    }
  }

  const Winograd w_;
  Transformed& arrays_ = ThreadArrays();
  int64_t tiles_;
  int64_t first_feature_;
  int64_t features_;
  Place places_[kTiles];
};

[[HLOD_AVX2]] bool RunAvx2(const Winograd& w, int64_t task) { return Task<32, 2>(w, task).Run(); }

[[HLOD_AVX512]] bool RunAvx512(const Winograd& w, int64_t task) {
  return Task<64, 4>(w, task).Run();
}

}  // namespace

int64_t Winograd::TaskCount() const {
  return CeilDiv(TileCount(*this), kTiles) * CeilDiv(features, kBlock);
}

bool Winograd::Pays() const { return TileCount(*this) >= kMinTiles; }

bool Winograd::RunTask(int64_t task, Isa isa) const {
  return isa.Has(Isa::kAvx512) ? RunAvx512(*this, task) : RunAvx2(*this, task);
}

}  // namespace hlod::cpu
