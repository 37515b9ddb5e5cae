// A line is a row of a or a column of b. A panel is 32 lines, packed as two registers for each step
// along the depth. A block of b's panels stays in the L2 cache, and meets one panel of a after
// another, which stays in L1.

#include "backends/cpu/runtime/routines/amx_gemm.h"

#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "backends/cpu/runtime/float_mode.h"
#include "backends/cpu/runtime/routines/gemm_tile.h"
#include "backends/cpu/runtime/routines/vectors.h"
#include "compiler/hlo/float_format.h"
#include "compiler/hlo/shape.h"

#define HLOD_AMX                                                                                \
  gnu::target("avx512f,avx512vl,avx512dq,avx512bw,avx512vbmi,bmi2,amx-tile,amx-bf16,amx-int8"), \
      clang::min_vector_width(512)

namespace hlod::cpu {
namespace {

using enum ElementType;
using Format = AmxGemm::Format;

constexpr int64_t kSide = AmxGemm::kSide;
constexpr int64_t kWords = 16;
constexpr int64_t kRowBytes = 4 * kWords;
constexpr int64_t kSteps = 16;
constexpr int64_t kPanels = 16;  // Of a block.

// For a, a register's row is a line. For b, a column is.
struct alignas(64) Step {
  uint32_t registers[2][kWords][kWords];
};

struct Packed {
  Step a[kSteps];
  Step b[kPanels][kSteps + 1];  // The spare one spreads the panels over the cache's sets.
};

Packed& ThreadPacked() {
  thread_local const auto kPacked = std::make_unique_for_overwrite<Packed>();
  return *kPacked;
}

// Linux lends the registers only to a process that has asked, since they enlarge a signal's frame.
bool IsPermitted() {
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  static const bool kIsPermitted = syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  return kIsPermitted;
}

// What LDTILECFG reads.
struct alignas(64) Configuration {
  uint8_t palette = 1;
  uint8_t reserved[15] = {};
  uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};

[[HLOD_AMX]] inline uint64_t FirstLanes(int64_t count) {
  return _bzhi_u64(~uint64_t{0}, std::clamp<int64_t>(count, 0, 64));
}

// Where the bytes of 16 lines' words lie in some rows of 32 terms, which follow each other.
template <int64_t kTermBytes>
constexpr auto kInterleaving = [] {
  std::array<std::array<uint8_t, 64>, 2> picks{};
  for (int64_t i = 0; i < 128; ++i)
    picks[i / 64][i % 64] = (i % 4 / kTermBytes * kSide + i / 4) * kTermBytes + i % kTermBytes;
  return picks;
}();

// A part of one operand. Terms beyond it are packed as zeros.
template <int64_t kTermBytes>
class Packer {
 public:
  Packer(const Format& format, const void* first, const RightOperand& part, bool is_left)
      : format_(format),
        width_(format.is_converted ? 1 : kTermBytes),
        first_(static_cast<const char*>(first)),
        part_(part),
        is_left_(is_left) {}

  int64_t steps() const { return CeilDiv(part_.depth, kTerms); }

  // It goes the way that the operand lies in memory.
  [[HLOD_AMX]] void Pack(Step* panels) const {
    const int64_t count = CeilDiv(part_.columns, kSide);
    const auto at = [&](int64_t panel, int64_t step) -> Step& {
      return panels[panel * (kSteps + 1) + step];
    };
    if (part_.depth_stride == 1) {
      for (int64_t line = 0; line < count * kSide; ++line) {
        for (int64_t step = 0; step < steps(); ++step)
          CopyLine(line, step * kTerms, at(line / kSide, step));
      }
    } else {
      for (int64_t word = 0; word < steps() * kWords; ++word) {
        for (int64_t panel = 0; panel < count; ++panel)
          Interleave(panel * kSide, word, at(panel, word / kWords));
      }
    }
    if (is_left_ == (part_.depth_stride == 1)) return;
    for (int64_t panel = 0; panel < count; ++panel) {
      for (int64_t step = 0; step < steps(); ++step) Transpose(at(panel, step));
    }
  }

 private:
  static constexpr int64_t kTerms = kRowBytes / kTermBytes;  // Of a step.

  const char* AddressOf(int64_t line, int64_t k) const {
    return first_ + (line * part_.column_stride + k * part_.depth_stride) * width_;
  }

  [[HLOD_AMX]] __m512i Load(const char* from, int64_t count) const {
    if constexpr (kTermBytes == 1) return _mm512_maskz_loadu_epi8(FirstLanes(count), from);
    const auto lanes = static_cast<__mmask32>(FirstLanes(count));
    if (!format_.is_converted) return _mm512_maskz_loadu_epi16(lanes, from);
    const __m512i bytes = _mm512_cvtepu8_epi16(_mm256_maskz_loadu_epi8(lanes, from));
    __m512i values = _mm512_setzero_si512();
    for (int16_t quarter = 0; quarter < 4; ++quarter) {
      const uint16_t* table = &format_.table[64 * quarter];
      values = _mm512_mask_mov_epi16(
          values,
          _mm512_mask_cmpge_epu16_mask(lanes, bytes,
                                       _mm512_set1_epi16(static_cast<int16_t>(64 * quarter))),
          _mm512_permutex2var_epi16(_mm512_loadu_si512(table), bytes,
                                    _mm512_loadu_si512(table + 32)));
    }
    return values;
  }

  [[HLOD_AMX]] void CopyLine(int64_t line, int64_t k, Step& to) const {
    __builtin_prefetch(AddressOf(line + 2, k), 0, 2);
    _mm512_store_si512(to.registers[line % kSide / kWords][line % kWords],
                       Load(AddressOf(line, k), line < part_.columns ? part_.depth - k : 0));
  }

  [[HLOD_AMX]] void Interleave(int64_t line, int64_t word, Step& to) const {
    constexpr int64_t kRows = 4 / kTermBytes;
    __m512i rows[kRows];
    for (int64_t i = 0, k = word * kRows; i < kRows; ++i, ++k) {
      __builtin_prefetch(AddressOf(line, k + 4), 0, 2);
      rows[i] =
          Load(AddressOf(line, k), k < part_.depth ? std::min(part_.columns - line, kSide) : 0);
    }
    if constexpr (kRows == 4) {
      rows[0] = _mm512_inserti64x4(rows[0], _mm512_castsi512_si256(rows[1]), 1);
      rows[1] = _mm512_inserti64x4(rows[2], _mm512_castsi512_si256(rows[3]), 1);
    }
    for (const int half : {0, 1}) {
      const __m512i picks = _mm512_loadu_si512(kInterleaving<kTermBytes>[half].data());
      _mm512_store_si512(to.registers[half][word % kWords],
                         _mm512_permutex2var_epi8(rows[0], picks, rows[1]));
    }
  }

  // Four perfect shuffles transpose a square of 16.
  [[HLOD_AMX]] static void Transpose(Step& step) {
    using Row = Vector<uint32_t, kRowBytes>;
    for (auto& square : step.registers) {
      Row rows[2][kWords];
#pragma unroll
      for (int i = 0; i < kWords; ++i) rows[0][i] = At<kRowBytes>(square[i]).value;
#pragma unroll
      for (int round = 0; round < 4; ++round) {
#pragma unroll
        for (int i = 0; i < kWords / 2; ++i) {
          const Row x = rows[round % 2][i];
          const Row y = rows[round % 2][i + kWords / 2];
          Row* to = &rows[1 - round % 2][2 * i];
          to[0] =
              __builtin_shufflevector(x, y, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
          to[1] = __builtin_shufflevector(x, y, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14,
                                          30, 15, 31);
        }
      }
#pragma unroll
      for (int i = 0; i < kWords; ++i) At<kRowBytes>(square[i]).value = rows[0][i];
    }
  }

  const Format& format_;
  int64_t width_;
  const char* first_;
  RightOperand part_;
  bool is_left_;
};

// Registers 0 to 3 hold the sums, 4 and 5 a step of a, and 6 and 7 one of b. They are not renamed,
// so those of b, whose loads are the slower, are set free as early as can be.
#define HLOD_FOUR_PRODUCTS(instruction)             \
  _tile_stream_loadd(6, b.registers[0], kRowBytes); \
  _tile_loadd(4, a.registers[0], kRowBytes);        \
  instruction(0, 4, 6);                             \
  _tile_loadd(5, a.registers[1], kRowBytes);        \
  instruction(2, 5, 6);                             \
  _tile_stream_loadd(7, b.registers[1], kRowBytes); \
  instruction(1, 4, 7);                             \
  instruction(3, 5, 7);

template <ElementType kA, ElementType kB>
[[HLOD_AMX]] inline void AddProducts(const Step& a, const Step& b) {
  if constexpr (kA == kBF16) {
    HLOD_FOUR_PRODUCTS(_tile_dpbf16ps)
  } else if constexpr (kA == kS8 && kB == kS8) {
    HLOD_FOUR_PRODUCTS(_tile_dpbssd)
  } else if constexpr (kA == kS8) {
    HLOD_FOUR_PRODUCTS(_tile_dpbsud)
  } else if constexpr (kB == kS8) {
    HLOD_FOUR_PRODUCTS(_tile_dpbusd)
  } else {
    HLOD_FOUR_PRODUCTS(_tile_dpbuud)
  }
}

// The part of c that two panels give.
struct Square {
  uint32_t* first;
  int64_t stride;
  int64_t rows;
  int64_t columns;
  bool accumulates;
};

template <ElementType kA, ElementType kB>
[[HLOD_AMX]] void MultiplyPanels(const Step* a, const Step* b, int64_t steps, const Square& c,
                                 Prefetcher& prefetcher) {
  _tile_zero(0);
  _tile_zero(1);
  _tile_zero(2);
  _tile_zero(3);
  for (int64_t step = 0; step < steps; ++step) {
    for (int64_t i = 0; i < 4; ++i)
      __builtin_prefetch(c.first + (2 * step + i / 2) * c.stride + i % 2 * kWords, 1, 2);
    prefetcher.Step(1);
    AddProducts<kA, kB>(a[step], b[step]);
  }
  alignas(64) uint32_t sums[kSide][kSide];
  _tile_stored(0, &sums[0][0], sizeof sums[0]);
  _tile_stored(1, &sums[0][kWords], sizeof sums[0]);
  _tile_stored(2, &sums[kWords][0], sizeof sums[0]);
  _tile_stored(3, &sums[kWords][kWords], sizeof sums[0]);
  for (int64_t i = 0; i < c.rows; ++i) {
    for (const int64_t j : {int64_t{0}, kWords}) {
      const auto lanes = static_cast<__mmask16>(FirstLanes(c.columns - j));
      uint32_t* to = c.first + i * c.stride + j;
      __m512i sum = _mm512_load_si512(&sums[i][j]);
      if (c.accumulates) {
        const __m512i before = _mm512_maskz_loadu_epi32(lanes, to);
        sum = kA == kBF16 ? __m512i(__m512(sum) + __m512(before)) : _mm512_add_epi32(sum, before);
      }
      _mm512_mask_storeu_epi32(to, lanes, sum);
    }
  }
}

template <ElementType kA, ElementType kB>
[[HLOD_AMX]] void Multiply(const Gemm& gemm, const Format& left, const Format& right) {
  using Part = Packer<kA == kBF16 ? 2 : 1>;
  constexpr int64_t kDepth = kSteps * kRowBytes / (kA == kBF16 ? 2 : 1);
  constexpr int64_t kColumns = kPanels * kSide;
  const ScopedFloatMode mode(ScopedFloatMode::kFlushSubnormals);
  static constexpr Configuration kConfiguration;
  _tile_loadconfig(&kConfiguration);
  Packed& packed = ThreadPacked();
  const RightOperand b = {gemm.depth, gemm.columns, gemm.b_depth_stride, gemm.b_column_stride};
  const int64_t a_width = ByteWidth(left.type);
  const int64_t b_width = ByteWidth(right.type);
  for (int64_t j = 0; j < b.columns; j += kColumns) {
    const int64_t columns = std::min(kColumns, b.columns - j);
    for (int64_t k = 0; k < b.depth; k += kDepth) {
      const int64_t depth = std::min(kDepth, b.depth - k);
      const Part block(right, BlockOf(gemm.b, b_width, b, k, depth, j, columns).first,
                       {depth, columns, b.depth_stride, b.column_stride}, false);
      block.Pack(packed.b[0]);
      Region next;
      if (k + kDepth < b.depth) {
        next = BlockOf(gemm.b, b_width, b, k + kDepth, kDepth, j, kColumns);
      } else if (j + kColumns < b.columns) {
        next = BlockOf(gemm.b, b_width, b, 0, kDepth, j + kColumns, kColumns);
      }
      Prefetcher prefetcher(next, 1);
      for (int64_t i = 0; i < gemm.rows; i += kSide) {
        const RightOperand a = {depth, std::min(kSide, gemm.rows - i), gemm.a_depth[0].stride,
                                gemm.a_rows[0].stride};
        const int64_t start = (gemm.first_row + i) * a.column_stride + k * a.depth_stride;
        Part(left, static_cast<const char*>(gemm.a) + start * a_width, a, true).Pack(packed.a);
        for (int64_t done = 0; done < columns; done += kSide) {
          const Square c = {static_cast<uint32_t*>(gemm.c) + i * gemm.c_row_stride + j + done,
                            gemm.c_row_stride, a.columns, columns - done, k > 0};
          MultiplyPanels<kA, kB>(packed.a, packed.b[done / kSide], block.steps(), c, prefetcher);
        }
      }
    }
  }
  _tile_release();
}

Format AsBf16(ElementType type) {
  Format format = {type, type != kBF16};
  if (!format.is_converted) return format;
  for (uint32_t byte = 0; byte < format.table.size(); ++byte)
    format.table[byte] = EncodeFloat(kBF16, ValueOfByte(type, byte));
  return format;
}

}  // namespace

AmxGemm::AmxGemm(ElementType result, ElementType a, ElementType b)
    : result_(result),
      a_(result == kF32 ? AsBf16(a) : Format{a}),
      b_(result == kF32 ? AsBf16(b) : Format{b}) {}

std::optional<AmxGemm> AmxGemm::For(ElementType result, ElementType a, ElementType b, Isa isa) {
  const auto suits = [&](ElementType type) {
    return result == kF32 ? type == kBF16 || BitWidth(type) <= 8 : BitWidth(type) == 8;
  };
  if (!suits(a) || !suits(b) || !isa.Has(Isa::kAvx512) || !HostIsa().Has(Isa::kAmx) ||
      !IsPermitted())
    return std::nullopt;
  return AmxGemm(result, a, b);
}

bool AmxGemm::Takes(const Gemm& gemm) {
  return (gemm.a_depth[0].stride == 1 || gemm.a_rows[0].stride == 1) &&
         (gemm.b_depth_stride == 1 || gemm.b_column_stride == 1);
}

void AmxGemm::operator()(const Gemm& gemm) const {
  if (result_ == kF32) return Multiply<kBF16, kBF16>(gemm, a_, b_);
  if (a_.type == kS8)
    return (b_.type == kS8 ? Multiply<kS8, kS8> : Multiply<kS8, kU8>)(gemm, a_, b_);
  (b_.type == kS8 ? Multiply<kU8, kS8> : Multiply<kU8, kU8>)(gemm, a_, b_);
}

}  // namespace hlod::cpu
