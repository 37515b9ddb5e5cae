#include "backends/cpu/runtime/routines/narrow_gemm.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <type_traits>

#include "backends/cpu/runtime/routines/vectors.h"
#include "compiler/hlo/shape.h"

namespace hlod::cpu {
namespace {

using enum ElementType;
using Format = NarrowGemm::Format;

// Of one block, in words. The columns are as many as the plain product packs at once.
constexpr int64_t kDepth = kMaxDepth;
constexpr int64_t kColumns = kBlockBytes / sizeof(uint32_t);
constexpr int64_t kRows = 384;

struct alignas(64) Words {
  uint32_t a[kRows * kDepth];
  uint32_t b[kDepth * kColumns];
};

Words& ThreadWords() {
  thread_local const auto kWords = std::make_unique_for_overwrite<Words>();
  return *kWords;
}

// Each kind of element gives a float's bits, or else the low half of a pair.
template <typename T>
struct AsFloat {
  using Stored = T;
  HLOD_INLINE static uint32_t Bits(const Format& /*format*/, T x) {
    return std::bit_cast<uint32_t>(static_cast<float>(x));
  }
};

template <typename T, int kShift = 0>
struct AsBits {
  using Stored = T;
  HLOD_INLINE static uint32_t Bits(const Format& /*format*/, T x) {
    return uint32_t{static_cast<uint16_t>(x)} << kShift;
  }
};

struct ByTable {
  using Stored = uint8_t;
  HLOD_INLINE static uint32_t Bits(const Format& format, uint8_t x) { return format.table[x]; }
};

template <typename Kind>
HLOD_INLINE void Convert(const Format& format, const char* first, const char* second,
                         int64_t stride, int64_t count, uint32_t* __restrict words) {
  using Stored = typename Kind::Stored;
  const auto* low = reinterpret_cast<const Stored*>(first);
  const auto* high = reinterpret_cast<const Stored*>(second);
  auto bits = [&](Stored x) { return Kind::Bits(format, x); };
  // The usual strides have loops of their own, which are vectorised.
  if (high == nullptr && stride == 1) {
    for (int64_t i = 0; i < count; ++i) words[i] = bits(low[i]);
  } else if (stride == 1) {
    for (int64_t i = 0; i < count; ++i) words[i] = bits(low[i]) | bits(high[i]) << 16;
  } else if (stride == 2 && high == low + 1) {
    for (int64_t i = 0; i < count; ++i) words[i] = bits(low[2 * i]) | bits(low[2 * i + 1]) << 16;
  } else {
#pragma clang loop unroll(disable) vectorize(disable)
    for (int64_t i = 0; i < count; ++i)
      words[i] = bits(low[i * stride]) | (high != nullptr ? bits(high[i * stride]) << 16 : 0);
  }
}

template <typename Kind>
[[gnu::target("avx2,fma,f16c")]] void ConvertAvx2(const Format& format, const char* first,
                                                  const char* second, int64_t stride, int64_t count,
                                                  uint32_t* words) {
  Convert<Kind>(format, first, second, stride, count, words);
}

template <typename Kind>
Format FormatOf(Isa isa) {
  return {sizeof(typename Kind::Stored), isa.Has(Isa::kAvx2) ? ConvertAvx2<Kind> : Convert<Kind>};
}

Format TableOf(ElementType type, bool as_floats, Isa isa) {
  Format format = FormatOf<ByTable>(isa);
  for (uint32_t byte = 0; byte < format.table.size(); ++byte) {
    const auto value = static_cast<float>(ValueOfByte(type, byte));
    format.table[byte] = as_floats ? std::bit_cast<uint32_t>(value)
                                   : static_cast<uint16_t>(static_cast<int32_t>(value));
  }
  return format;
}

Format AsFloats(ElementType type, Isa isa) {
  switch (type) {
    case kF32:
      return FormatOf<AsFloat<float>>(isa);
    case kBF16:
      return FormatOf<AsBits<uint16_t, 16>>(isa);
    case kF16:
      return FormatOf<AsFloat<_Float16>>(isa);
    case kS8:
      return FormatOf<AsFloat<int8_t>>(isa);
    case kU8:
      return FormatOf<AsFloat<uint8_t>>(isa);
    default:
      return TableOf(type, true, isa);
  }
}

Format AsPairs(ElementType type, Isa isa) {
  if (BitWidth(type) == 16) return FormatOf<AsBits<uint16_t>>(isa);
  if (type == kS8) return FormatOf<AsBits<int8_t>>(isa);
  return type == kU8 ? FormatOf<AsBits<uint8_t>>(isa) : TableOf(type, false, isa);
}

}  // namespace

NarrowGemm::NarrowGemm(ElementType result, ElementType a, ElementType b, Isa isa)
    : amx_(AmxGemm::For(result, a, b, isa)), is_a_float_(a == kF32) {
  if (result == kS32) multiply_ = GemmOfPairsFor(kS16, isa);
  if (a == kBF16 && b == kBF16) multiply_ = GemmOfPairsFor(kBF16, isa);
  const bool in_pairs = multiply_ != nullptr;
  if (!in_pairs) multiply_ = GemmFor(kF32, isa);
  terms_per_word_ = in_pairs ? 2 : 1;
  a_ = in_pairs ? AsPairs(a, isa) : AsFloats(a, isa);
  b_ = in_pairs ? AsPairs(b, isa) : AsFloats(b, isa);
}

// Keeps whichever axis is contiguous so. Returns the sizes and strides of the words.
RightOperand NarrowGemm::ToWords(const Format& format, const char* first, const RightOperand& block,
                                 uint32_t* words) const {
  const int64_t depth = CeilDiv(block.depth, terms_per_word_);
  const int64_t whole_words = block.depth / terms_per_word_;
  const int64_t term_bytes = block.depth_stride * format.width;
  auto second_of = [&](const char* at) { return terms_per_word_ == 2 ? at + term_bytes : nullptr; };
  if (block.column_stride == 1) {
    for (int64_t k = 0; k < depth; ++k) {
      const char* row = first + k * terms_per_word_ * term_bytes;
      format.convert(format, row, k < whole_words ? second_of(row) : nullptr, 1, block.columns,
                     words + k * block.columns);
    }
    return {depth, block.columns, block.columns, 1};
  }
  for (int64_t j = 0; j < block.columns; ++j, words += depth) {
    const char* column = first + j * block.column_stride * format.width;
    format.convert(format, column, second_of(column), block.depth_stride * terms_per_word_,
                   whole_words, words);
    if (whole_words < depth)
      format.convert(format, column + (block.depth - 1) * term_bytes, nullptr, 1, 1,
                     words + whole_words);
  }
  return {depth, block.columns, 1, depth};
}

// Copies some of a convolution's patches at a time into the rows of a plain matrix.
void NarrowGemm::MultiplyPatches(const Gemm& gemm) const {
  constexpr int64_t kPatchBytes = 512 << 10;
  constexpr int64_t kGrain = AmxGemm::kSide;
  const int64_t row_bytes = gemm.depth * a_.width;
  const int64_t most = std::clamp(kPatchBytes / row_bytes, 4 * kGrain, kRows);
  const int64_t step = CeilDiv(CeilDiv(gemm.rows, CeilDiv(gemm.rows, most)), kGrain) * kGrain;
  const bool has_runs = gemm.a_depth.back().stride == 1;
  const int64_t run = has_runs ? gemm.a_depth.back().size : 1;
  Dims runs(gemm.depth / run);
  for (int64_t i = 0; i < std::ssize(runs); ++i) FillOffsets(gemm.a_depth, i * run, 1, &runs[i]);
  const auto patches = std::make_unique_for_overwrite<char[]>(step * row_bytes);
  const Axis along = {gemm.depth, 1};
  for (int64_t first = 0; first < gemm.rows; first += step) {
    const Axis down = {std::min(step, gemm.rows - first), gemm.depth};
    int64_t starts[kRows];
    FillOffsets(gemm.a_rows, gemm.first_row + first, down.size, starts);
    char* to = patches.get();
    for (const int64_t start : absl::MakeSpan(starts, down.size)) {
      for (const int64_t offset : runs)
        to = std::copy_n(static_cast<const char*>(gemm.a) + (start + offset) * a_.width,
                         run * a_.width, to);
    }
    Gemm part = gemm;
    part.first_row = 0;
    part.rows = down.size;
    part.a = patches.get();
    part.a_rows = {&down, 1};
    part.a_depth = {&along, 1};
    part.c = static_cast<uint32_t*>(gemm.c) + first * gemm.c_row_stride;
    MultiplyMatrices(part);
  }
}

void NarrowGemm::operator()(const Gemm& gemm) const {
  if (gemm.a_rows.size() > 1 || gemm.a_depth.size() > 1) return MultiplyPatches(gemm);
  MultiplyMatrices(gemm);
}

void NarrowGemm::MultiplyMatrices(const Gemm& gemm) const {
  if (amx_ && AmxGemm::Takes(gemm)) return (*amx_)(gemm);
  Words& words = ThreadWords();
  const RightOperand b = {gemm.depth, gemm.columns, gemm.b_depth_stride, gemm.b_column_stride};
  const int64_t terms = kDepth * terms_per_word_;
  const int64_t row_step = CeilDiv(gemm.rows, CeilDiv(gemm.rows, kRows));
  for (int64_t k = 0; k < gemm.depth; k += terms) {
    const int64_t depth = std::min(terms, gemm.depth - k);
    for (int64_t i = 0; i < gemm.rows; i += row_step) {
      // The rows of a are the columns of its transpose.
      RightOperand left = {depth, std::min(row_step, gemm.rows - i), gemm.a_depth[0].stride,
                           gemm.a_rows[0].stride};
      const char* a =
          static_cast<const char*>(gemm.a) +
          (k * left.depth_stride + (gemm.first_row + i) * left.column_stride) * a_.width;
      if (!is_a_float_) left = ToWords(a_, a, left, words.a);
      const Axis rows = {left.columns, left.column_stride};
      const Axis along = {left.depth, left.depth_stride};
      for (int64_t j = 0; j < gemm.columns; j += kColumns) {
        const char* block = static_cast<const char*>(gemm.b) +
                            (k * b.depth_stride + j * b.column_stride) * b_.width;
        const RightOperand right = ToWords(
            b_, block, {depth, std::min(kColumns, b.columns - j), b.depth_stride, b.column_stride},
            words.b);
        Region next;
        if (j + kColumns < b.columns) {
          next = BlockOf(gemm.b, b_.width, b, k, terms, j + kColumns, kColumns);
        } else if (k + terms < b.depth) {
          next = BlockOf(gemm.b, b_.width, b, k + terms, terms, 0, kColumns);
        }
        multiply_({.first_row = 0,
                   .rows = rows.size,
                   .columns = right.columns,
                   .depth = right.depth,
                   .a = is_a_float_ ? static_cast<const void*>(a) : words.a,
                   .a_rows = {&rows, 1},
                   .a_depth = {&along, 1},
                   .b = words.b,
                   .b_depth_stride = right.depth_stride,
                   .b_column_stride = right.column_stride,
                   .c = static_cast<uint32_t*>(gemm.c) + i * gemm.c_row_stride + j,
                   .c_row_stride = gemm.c_row_stride,
                   .accumulates = k > 0,
                   .next = next});
      }
    }
  }
}

}  // namespace hlod::cpu
