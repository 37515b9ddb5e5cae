// PJRT's devices, their descriptions and their memories.

#include "client_libs/pjrt/device.h"

#include <cstring>

#include "client_libs/pjrt/function_table.h"
#include "compiler/base/status_macros.h"

namespace hlod::pjrt {
namespace {

int IdOf(const Device& device) { return device.id; }
int Zero(const Device&) { return 0; }
bool Yes(const Device&) { return true; }
NamedValues NoAttributes(const Device&) { return {}; }
Text KindOf(const Device& device) { return ListOf(device.kind); }
Text ShortNameOf(const Device& device) { return ListOf(device.short_name); }
Text LongNameOf(const Device& device) { return ListOf(device.long_name); }
Device* Itself(Device& device) { return &device; }
List<Memory*> MemoriesOf(const Device& device) { return ListOf(device.memories); }
Memory* DefaultMemoryOf(Device& device) { return &device.default_memory(); }

int IdOfMemory(const Memory& x) {
  return x.device->id * static_cast<int>(x.device->memories.size()) + x.kind_id;
}
int KindIdOf(const Memory& memory) { return memory.kind_id; }
Text MemoryKindOf(const Memory& memory) { return ListOf(memory.kind); }
List<Device*> DevicesOf(const Memory& memory) { return memory.device->alone(); }

struct StatisticsArguments {
  struct Optional {
    int64_t value;
    bool is_set;
  };

  Header header;
  Device* device;
  int64_t used_bytes;
  Optional peak_bytes;
  Optional allocations;
  Optional largest_allocation;
  Optional limit_bytes;
};

absl::Status Statistics(StatisticsArguments& arguments) {
  HLOD_ASSIGN_OR_RETURN(const MemoryUse use, arguments.device->engine->Use());
  // Later versions have more.
  std::memset(&arguments.used_bytes, 0,
              arguments.header.size - offsetof(StatisticsArguments, used_bytes));
  arguments.used_bytes = use.bytes;
  arguments.peak_bytes = {use.peak_bytes.value_or(0), use.peak_bytes.has_value()};
  arguments.limit_bytes = {use.limit_bytes.value_or(0), use.limit_bytes.has_value()};
  return absl::OkStatus();
}

}  // namespace

void AddDeviceFunctions(FunctionTable& table) {
  table.Set("DeviceDescription_Id", Get<Device, IdOf>);
  table.Set("DeviceDescription_ProcessIndex", Get<Device, Zero>);
  table.Set("DeviceDescription_Attributes", Get<Device, NoAttributes>);
  table.Set("DeviceDescription_Kind", Get<Device, KindOf>);
  table.Set("DeviceDescription_DebugString", Get<Device, ShortNameOf>);
  table.Set("DeviceDescription_ToString", Get<Device, LongNameOf>);
  table.Set("Device_GetDescription", Get<Device, Itself>);
  table.Set("Device_IsAddressable", Get<Device, Yes>);
  table.Set("Device_LocalHardwareId", Get<Device, IdOf>);
  table.Set("Device_AddressableMemories", Get<Device, MemoriesOf>);
  table.Set("Device_DefaultMemory", Get<Device, DefaultMemoryOf>);
  table.Set("Device_MemoryStats", Try<StatisticsArguments, Statistics>);
  table.Set("Memory_Id", Get<Memory, IdOfMemory>);
  table.Set("Memory_Kind", Get<Memory, MemoryKindOf>);
  table.Set("Memory_Kind_Id", Get<Memory, KindIdOf>);
  table.Set("Memory_DebugString", Get<Memory, MemoryKindOf>);
  table.Set("Memory_ToString", Get<Memory, MemoryKindOf>);
  table.Set("Memory_AddressableByDevices", Get<Memory, DevicesOf>);
}

}  // namespace hlod::pjrt
