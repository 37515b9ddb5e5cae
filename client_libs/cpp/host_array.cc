#include "client_libs/cpp/host_array.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "backends/block_pool.h"
#include "backends/executable.h"
#include "compiler/base/status_macros.h"

namespace hlod::client {
namespace {

constexpr uintptr_t kHugePageBytes = 2 << 20;

// Freed arrays wait in a pool, which may raise the process's peak of memory only a little.
constexpr int64_t kMinPooledBytes = 128 << 10;
constexpr int64_t kMaxPooledBytes = 512 << 20;
constexpr int64_t kMaxBytesOverPeak = 32 << 20;

std::atomic<int64_t> bytes_in_use = 0;
std::atomic<int64_t> peak_bytes_in_use = 0;

char* AlignUp(void* address, uintptr_t alignment) {
  return static_cast<char*>(address) + (-reinterpret_cast<uintptr_t>(address) & (alignment - 1));
}

// malloc hands large blocks back to the system, and a page fault costs more than filling the page.
BlockPool& Pool() {
  static constexpr auto kNew = [] {
    return new BlockPool(kMaxPooledBytes, [](char* data) { std::free(data); });
  };
  static BlockPool* pool = [] {
    pthread_atfork(nullptr, nullptr, [] { pool = kNew(); });  // Another thread may have locked it.
    return kNew();
  }();
  return *pool;
}

char* TakeLargeBlock(int64_t bytes, int64_t& capacity) {
  const BlockPool::Block block = Pool().Take(bytes);
  capacity = block.capacity;
  if (block.data != nullptr) return block.data;
  Pool().ShrinkTo(std::max<int64_t>(peak_bytes_in_use - bytes_in_use - bytes, 0) +
                  kMaxBytesOverPeak);
  auto* data = static_cast<char*>(std::malloc(capacity));
  if (data != nullptr && capacity >= 2 * kHugePageBytes) {
    char* first = AlignUp(data, kHugePageBytes);
    madvise(first, data + capacity - first, MADV_HUGEPAGE);
  }
  return data;
}

}  // namespace

// glibc's aligned allocations bypass its per-thread cache, so this aligns within a plain one.
absl::StatusOr<HostArray> HostArray::Allocate(Shape shape) {
  const int64_t size = shape.byte_size();
  int64_t capacity = 0;  // If it belongs to the pool.
  void* block = size >= kMinPooledBytes ? TakeLargeBlock(size + kBufferAlignment, capacity)
                                        : std::malloc(size + kBufferAlignment);
  if (block == nullptr) {
    return absl::ResourceExhaustedError(absl::StrCat("the system refused ", size, " bytes"));
  }
  const int64_t used = bytes_in_use += size;
  for (int64_t peak = peak_bytes_in_use;
       peak < used && !peak_bytes_in_use.compare_exchange_weak(peak, used);)
    continue;
  const auto release = [size, capacity](void* freed) {
    bytes_in_use -= size;
    capacity > 0 ? Pool().Add({static_cast<char*>(freed), capacity}) : std::free(freed);
  };
  return HostArray(std::move(shape), AlignUp(block, kBufferAlignment), {block, release});
}

int64_t HostArray::BytesInUse() { return bytes_in_use; }
int64_t HostArray::PeakBytesInUse() { return peak_bytes_in_use; }

absl::StatusOr<HostArray> HostArray::CopyOf(Shape shape, const void* elements) {
  HLOD_ASSIGN_OR_RETURN(HostArray array, Allocate(std::move(shape)));
  const std::string_view source(static_cast<const char*>(elements), array.shape_.byte_size());
  if (array.shape_.type() == ElementType::kPred) {
    // Programs rely on 0 and 1, while NumPy reads any other byte as true.
    std::ranges::transform(source, array.data_, [](char byte) { return byte != 0; });
  } else {
    std::ranges::copy(source, array.data_);
  }
  return array;
}

absl::StatusOr<HostArray> HostArray::CopyOf(const Literal& value) {
  if (value.shape().is_tuple()) {
    return absl::InvalidArgumentError("an array cannot hold a tuple; give each of its leaves");
  }
  return CopyOf(value.shape(), value.bytes().data());
}

absl::StatusOr<HostArray> HostArray::Borrow(Shape shape, const void* elements) {
  char* data = static_cast<char*>(const_cast<void*>(elements));
  if (shape.type() == ElementType::kPred || AlignUp(data, kBufferAlignment) != data) {
    return CopyOf(std::move(shape), elements);
  }
  return HostArray(std::move(shape), data, nullptr);
}

HostArray HostArray::View(Shape shape, void* elements, std::shared_ptr<void> keep) {
  HostArray view(std::move(shape), static_cast<char*>(elements), std::move(keep));
  view.is_view_ = true;
  return view;
}

Literal HostArray::ToLiteral() const {
  return bytes().empty() ? Literal(shape_) : Literal(shape_, std::string(bytes()));
}

bool HostArray::IsOnlyOwner() const {
  if (is_view_ || owner_.use_count() != 1) return false;
  // use_count is a relaxed load. This puts the other owners' last reads before our writes.
  std::atomic_thread_fence(std::memory_order_acquire);
  return true;
}

}  // namespace hlod::client
