#ifndef HLOD_SERVER_DEVICE_HOST_DEVICE_H_
#define HLOD_SERVER_DEVICE_HOST_DEVICE_H_

#include <cstdint>
#include <deque>
#include <list>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "server/device/device.h"

namespace hlod {

// The daemon's own memory. Freed blocks wait in a pool, so that a loop that frees one step's
// results and allocates the next's takes no page fault.
class HostDevice final : public Device {
 public:
  // Beyond `pool_limit_bytes`, the blocks that have waited longest go back to the system.
  HostDevice(int64_t limit_bytes, int64_t pool_limit_bytes);
  ~HostDevice() override;

  absl::StatusOr<std::unique_ptr<DeviceMemory>> Allocate(int64_t bytes) override;
  int64_t pooled_bytes() const override;

 private:
  class Memory;

  struct Block {
    char* data = nullptr;
    int64_t capacity = 0;
  };

  // Returns a block with null data if the pool has none of that capacity.
  Block TakeFromPool(int64_t capacity);
  void AddToPool(Block block);
  void ShrinkPool(int64_t bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const int64_t pool_limit_bytes_;

  mutable absl::Mutex mutex_;
  int64_t pooled_bytes_ ABSL_GUARDED_BY(mutex_) = 0;

  // Both are in the order of freeing.
  std::list<Block> pool_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<int64_t, std::deque<std::list<Block>::iterator>> by_capacity_
      ABSL_GUARDED_BY(mutex_);
};

// The machine's memory, or the limit of the container that this process runs in if that is less.
int64_t UsableMemoryBytes();

}  // namespace hlod

#endif  // HLOD_SERVER_DEVICE_HOST_DEVICE_H_
