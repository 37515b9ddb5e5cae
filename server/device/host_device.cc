#include "server/device/host_device.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <fstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "backends/executable.h"
#include "compiler/base/status_macros.h"

namespace hlod {
namespace {

constexpr int64_t kHugePageBytes = 2 << 20;

// Eight capacities to each doubling: near sizes share blocks, and at most an eighth is wasted.
int64_t CapacityFor(int64_t bytes) {
  const uint64_t size = std::max(bytes, kBufferAlignment);
  const uint64_t step = std::max<uint64_t>(std::bit_floor(size) / 8, kBufferAlignment);
  return static_cast<int64_t>((size + step - 1) / step * step);
}

char* AllocateFromSystem(int64_t capacity) {
  const bool is_huge = capacity >= kHugePageBytes;
  void* data = nullptr;
  if (posix_memalign(&data, is_huge ? kHugePageBytes : kBufferAlignment, capacity) != 0) {
    return nullptr;
  }
  if (is_huge) madvise(data, capacity, MADV_HUGEPAGE);
  return static_cast<char*>(data);
}

}  // namespace

class HostDevice::Memory final : public DeviceMemory {
 public:
  Memory(HostDevice& device, Block block, Reservation reservation)
      : device_(device), block_(block), reservation_(std::move(reservation)) {}
  ~Memory() override { device_.AddToPool(block_); }

  void* address() const override { return block_.data; }

  absl::Status Write(int64_t offset, std::string_view bytes) override {
    std::ranges::copy(bytes, block_.data + offset);
    return absl::OkStatus();
  }

  absl::Status Read(int64_t offset, absl::Span<char> bytes) const override {
    std::copy_n(block_.data + offset, bytes.size(), bytes.data());
    return absl::OkStatus();
  }

 private:
  HostDevice& device_;
  Block block_;
  Reservation reservation_;
};

HostDevice::HostDevice(int64_t limit_bytes, int64_t pool_limit_bytes)
    : Device("host", limit_bytes), pool_limit_bytes_(pool_limit_bytes) {}

HostDevice::~HostDevice() {
  const absl::MutexLock lock(mutex_);
  ShrinkPool(0);
}

absl::StatusOr<std::unique_ptr<DeviceMemory>> HostDevice::Allocate(int64_t bytes) {
  // The floor keeps empty arrays from being free of charge.
  HLOD_ASSIGN_OR_RETURN(Reservation reservation, Reserve(std::max(bytes, kBufferAlignment)));
  Block block = TakeFromPool(CapacityFor(bytes));
  if (block.data == nullptr) block.data = AllocateFromSystem(block.capacity);
  if (block.data == nullptr) {
    return absl::ResourceExhaustedError(absl::StrCat("the system refused ", bytes, " bytes"));
  }
  return std::make_unique<Memory>(*this, block, std::move(reservation));
}

int64_t HostDevice::pooled_bytes() const {
  const absl::MutexLock lock(mutex_);
  return pooled_bytes_;
}

HostDevice::Block HostDevice::TakeFromPool(int64_t capacity) {
  const absl::MutexLock lock(mutex_);
  auto& candidates = by_capacity_[capacity];
  if (candidates.empty()) {
    ShrinkPool(limit_bytes() - used_bytes());  // Used and pooled together stay within the limit.
    return {.capacity = capacity};
  }
  const Block block = *candidates.back();  // The likeliest to be in the processor's cache.
  pool_.erase(candidates.back());
  candidates.pop_back();
  pooled_bytes_ -= capacity;
  return block;
}

void HostDevice::AddToPool(Block block) {
  if (block.capacity > pool_limit_bytes_) {
    std::free(block.data);
    return;
  }
  const absl::MutexLock lock(mutex_);
  by_capacity_[block.capacity].push_back(pool_.insert(pool_.end(), block));
  pooled_bytes_ += block.capacity;
  ShrinkPool(pool_limit_bytes_);
}

void HostDevice::ShrinkPool(int64_t bytes) {
  while (pooled_bytes_ > bytes) {
    const Block oldest = pool_.front();
    pool_.pop_front();
    by_capacity_[oldest.capacity].pop_front();
    pooled_bytes_ -= oldest.capacity;
    std::free(oldest.data);
  }
}

int64_t UsableMemoryBytes() {
  const int64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  int64_t limit = 0;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> limit ? std::min(limit, physical) : physical;
}

}  // namespace hlod
