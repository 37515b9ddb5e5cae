#ifndef HLOD_CLIENT_LIBS_PJRT_DEVICE_H_
#define HLOD_CLIENT_LIBS_PJRT_DEVICE_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "client_libs/pjrt/abi.h"
#include "client_libs/pjrt/engine.h"

namespace hlod::pjrt {

inline constexpr std::string_view kMemoryKind = "device";

// It also stands for its description and for its one memory, which PJRT tells apart.
struct Device {
  // In drop-in mode it has the names of XLA's CPU device, which checkpoints record.
  Device(int id, std::string kind, std::unique_ptr<Engine> engine, bool is_drop_in)
      : id(id),
        kind(std::move(kind)),
        short_name(absl::StrCat(is_drop_in ? "cpu:" : "hlod:", id)),
        long_name(is_drop_in ? absl::StrCat("CpuDevice(id=", id, ")")
                             : absl::StrCat("HlodDevice(id=", id, ", kind='", this->kind, "')")),
        engine(std::move(engine)) {}

  List<Device*> alone() const { return {&self, 1}; }

  const int id;
  const std::string kind;
  const std::string short_name;
  const std::string long_name;
  const std::unique_ptr<Engine> engine;
  Device* const self = this;
};

}  // namespace hlod::pjrt

#endif  // HLOD_CLIENT_LIBS_PJRT_DEVICE_H_
