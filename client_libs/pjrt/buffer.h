#ifndef HLOD_CLIENT_LIBS_PJRT_BUFFER_H_
#define HLOD_CLIENT_LIBS_PJRT_BUFFER_H_

#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "client_libs/pjrt/device.h"
#include "client_libs/pjrt/engine.h"
#include "compiler/hlo/shape.h"

namespace hlod::pjrt {

// The caller's handle on an array. It outlasts deleting or donating that. Thread-safe.
class Buffer {
 public:
  Buffer(Memory& memory, std::shared_ptr<Array> array)
      : memory_(memory), shape_(array->shape()), array_(std::move(array)) {}

  Memory& memory() const { return memory_; }
  Device& device() const { return *memory_.device; }
  const Shape& shape() const { return shape_; }

  absl::StatusOr<std::shared_ptr<Array>> array() const;
  bool is_deleted() const;
  void Delete();

  // While NumPy or DLPack sees the elements, nothing frees or overwrites them.
  absl::Status Pin();
  absl::Status Unpin();

 private:
  Memory& memory_;
  const Shape shape_;

  mutable absl::Mutex mutex_;
  std::shared_ptr<Array> array_ ABSL_GUARDED_BY(mutex_);
  Arrays pins_ ABSL_GUARDED_BY(mutex_);
};

absl::StatusOr<Literal> ValueOf(Array& array);

}  // namespace hlod::pjrt

#endif  // HLOD_CLIENT_LIBS_PJRT_BUFFER_H_
