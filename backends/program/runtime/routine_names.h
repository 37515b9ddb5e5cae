// The library routines that hlod's compiler calls. Saved artifacts hold these names, and
// protos/routines.proto has their attributes.

#ifndef HLOD_BACKENDS_PROGRAM_RUNTIME_ROUTINE_NAMES_H_
#define HLOD_BACKENDS_PROGRAM_RUNTIME_ROUTINE_NAMES_H_

#include <string_view>

namespace hlod::routines {

inline constexpr std::string_view kPrefix = "hlod.";  // A profile leaves it out.

inline constexpr std::string_view kAttention = "hlod.attention";
inline constexpr std::string_view kByteProduct = "hlod.byte_product";
inline constexpr std::string_view kConvolution = "hlod.convolution";
inline constexpr std::string_view kCountDraws = "hlod.count_draws";
inline constexpr std::string_view kFft = "hlod.fft";
inline constexpr std::string_view kMatrixProduct = "hlod.matrix_product";
inline constexpr std::string_view kProductAndSum = "hlod.product_and_sum";
inline constexpr std::string_view kSort = "hlod.sort";
inline constexpr std::string_view kTopK = "hlod.top_k";
inline constexpr std::string_view kTranspose = "hlod.transpose";

}  // namespace hlod::routines

#endif  // HLOD_BACKENDS_PROGRAM_RUNTIME_ROUTINE_NAMES_H_
