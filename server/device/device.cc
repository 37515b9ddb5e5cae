#include "server/device/device.h"

#include "absl/strings/str_cat.h"

namespace hlod {

absl::StatusOr<Device::Reservation> Device::Reserve(int64_t bytes) {
  int64_t used = used_bytes_;
  do {
    if (bytes > limit_bytes_ - used) {
      return absl::ResourceExhaustedError(absl::StrCat("out of memory on device ", name_, ": ",
                                                       bytes, " bytes are needed, and ", used,
                                                       " of its ", limit_bytes_, " are in use"));
    }
  } while (!used_bytes_.compare_exchange_weak(used, used + bytes));
  return Reservation(this, bytes);
}

}  // namespace hlod
