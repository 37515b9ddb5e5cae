#include "server/base/cancellable_bytes.h"

#include <memory>

#include "absl/functional/function_ref.h"
#include "compiler/base/status_macros.h"
#include "openssl/evp.h"
#include "openssl/sha.h"

namespace hlod {
namespace {

constexpr size_t kBlockBytes = 16 << 20;

absl::Status ForBlocks(std::string_view bytes, const CancelFlag* cancel,
                       absl::FunctionRef<void(std::string_view)> take) {
  for (size_t start = 0; start < bytes.size(); start += kBlockBytes) {
    HLOD_RETURN_IF_ERROR(CheckCancelled(cancel));
    take(bytes.substr(start, kBlockBytes));
  }
  return CheckCancelled(cancel);
}

}  // namespace

absl::StatusOr<std::string> CopyOf(std::string_view bytes, const CancelFlag* cancel) {
  std::string copy;
  copy.reserve(bytes.size());
  HLOD_RETURN_IF_ERROR(ForBlocks(bytes, cancel, [&](std::string_view block) { copy += block; }));
  return copy;
}

absl::StatusOr<std::string> DigestOf(std::string_view bytes, const CancelFlag* cancel) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  EVP_DigestInit_ex(context.get(), EVP_sha256(), nullptr);
  HLOD_RETURN_IF_ERROR(ForBlocks(bytes, cancel, [&](std::string_view block) {
    EVP_DigestUpdate(context.get(), block.data(), block.size());
  }));
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  EVP_DigestFinal_ex(context.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return digest;
}

}  // namespace hlod
