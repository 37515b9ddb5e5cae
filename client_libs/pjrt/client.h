#ifndef HLOD_CLIENT_LIBS_PJRT_CLIENT_H_
#define HLOD_CLIENT_LIBS_PJRT_CLIENT_H_

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client_libs/pjrt/daemon.h"
#include "client_libs/pjrt/device.h"

namespace hlod::pjrt {

struct Client {
  absl::StatusOr<Device*> DeviceNumbered(int64_t id) const;

  Daemon daemon;
  std::string version;
  bool is_drop_in = false;  // Whether it is the platform `cpu`.
  std::deque<Device> owned_devices;
  std::vector<Device*> devices;  // By id.
  std::vector<Memory*> memories;
};

}  // namespace hlod::pjrt

#endif  // HLOD_CLIENT_LIBS_PJRT_CLIENT_H_
