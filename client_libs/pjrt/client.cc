// PJRT's plugin and client: connecting to a daemon, and finding its devices.

#include "client_libs/pjrt/client.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client_libs/pjrt/function_table.h"
#include "client_libs/pjrt/hooks.h"
#include "compiler/base/status_macros.h"

namespace hlod::pjrt {
namespace {

struct AttributesArguments {
  Header header;
  List<NamedValue> attributes;
};

Error* PluginAttributes(AttributesArguments* arguments) {
  static const NamedValue kAttributes[] = {
      // This keeps JAX's persistent cache out. The daemon has its own.
      {.name = ListOf(std::string_view("supports_executable_serialization")),
       .kind = NamedValue::Kind::kInteger,
       .integer = 0,
       .count = 1},
      // Without this, jaxlib writes StableHLO of some months ago, which lacks the newest
      // operations.
      {.name = ListOf(std::string_view("stablehlo_current_version")),
       .kind = NamedValue::Kind::kIntegers,
       .integers = StablehloVersion().data(),
       .count = StablehloVersion().size()}};
  arguments->attributes = {kAttributes, StablehloVersion().empty() ? 1U : 2U};
  return nullptr;
}

Error* Initialize(Header*) { return nullptr; }

struct CreateArguments {
  Header header;
  List<NamedValue> options;
  void* key_value_store[4];
  Client* client;
};

// client_libs/python/hlod/jax_plugin.py gives the options. An absent one is empty.
std::string OptionNamed(const CreateArguments& arguments, std::string_view name) {
  for (const NamedValue& option : arguments.options.span()) {
    if (ViewOf(option.name) == name && option.kind == NamedValue::Kind::kText) {
      return {option.text, option.count};
    }
  }
  return "";
}

void AddDevice(std::string kind, std::unique_ptr<Engine> engine, Client& client) {
  const int id = static_cast<int>(client.devices.size());
  client.devices.push_back(&client.owned_devices.emplace_back(
      id, std::move(kind), std::move(engine), client.is_drop_in));
}

// The GPUs come first, so that JAX uses one unless it is told otherwise.
absl::StatusOr<std::vector<std::string>> DefaultTargets(client::Client& daemon) {
  HLOD_ASSIGN_OR_RETURN(const v1::ListDevicesResponse response, daemon.ListDevices());
  std::vector<std::string> targets;
  for (const auto& device : response.devices()) targets.push_back(device.target());
  std::ranges::stable_partition(targets, [](const std::string& name) { return name != "cpu"; });
  return targets;
}

absl::StatusOr<std::vector<std::string>> NamedTargets(std::string_view names,
                                                      const v1::StatusResponse& status) {
  std::vector<std::string> offered;
  for (const v1::StatusResponse::Target& target : status.targets()) {
    if (!target.device().empty()) offered.push_back(target.name());
  }
  std::vector<std::string> targets = absl::StrSplit(names, ',');
  for (const std::string& target : targets) {
    if (std::ranges::count(offered, target) > 0) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        "HLOD_DEVICES names \"", target, "\", and the daemon runs ", absl::StrJoin(offered, ", ")));
  }
  return targets;
}

absl::Status Create(CreateArguments& arguments) {
  const auto option = [&](std::string_view name) { return OptionNamed(arguments, name); };
  const std::string execute = option("execute");
  if (!execute.empty() && execute != "remote" && execute != "local") {
    return absl::InvalidArgumentError(
        absl::StrCat("HLOD_EXECUTE is \"", execute, "\": choose remote or local"));
  }
  if (option("server").empty()) return absl::InvalidArgumentError("the option server is missing");
  const bool is_drop_in = option("platform") == "cpu";
  client::ConnectOptions options = {.token = option("token"),
                                    .tls = !option("tls").empty(),
                                    .tls_authority = option("tls_ca"),
                                    .tls_certificate = option("tls_cert"),
                                    .tls_key = option("tls_key")};
  if (is_drop_in) options.retry_for = kPatienceWithDaemon;
  absl::StatusOr<client::Client> connected = client::Client::Connect(option("server"), options);
  if (is_drop_in && absl::IsUnavailable(connected.status()))
    connected = ConnectToPrivateDaemon(connected.status());
  HLOD_ASSIGN_OR_RETURN(client::Client daemon, std::move(connected));
  HLOD_ASSIGN_OR_RETURN(const v1::StatusResponse status, daemon.Status());
  std::vector<std::string> targets;
  const bool is_local = is_drop_in || execute == "local";
  if (!is_local) {
    const std::string names = option("devices");
    HLOD_ASSIGN_OR_RETURN(targets,
                          names.empty() ? DefaultTargets(daemon) : NamedTargets(names, status));
  }
  auto client =
      std::make_unique<Client>(Daemon(std::move(daemon)), "hlod " + status.build_id(), is_drop_in);
  if (is_local)
    AddDevice(is_drop_in ? "cpu" : "local cpu", NewLocalEngine(client->daemon, is_drop_in),
              *client);
  for (const std::string& target : targets) {
    AddDevice(target, NewRemoteEngine(client->daemon, target), *client);
  }
  arguments.client = client.release();
  return absl::OkStatus();
}

struct LookupArguments {
  Header header;
  Client* client;
  int id;
  Device* device;
};

absl::Status Lookup(LookupArguments& arguments) {
  HLOD_ASSIGN_OR_RETURN(arguments.device, arguments.client->DeviceNumbered(arguments.id));
  return absl::OkStatus();
}

Text NameOf(const Client& client) {
  return ListOf(std::string_view(client.is_drop_in ? "cpu" : "hlod"));
}
int ProcessOf(const Client&) { return 0; }
Text VersionOf(const Client& client) { return ListOf(client.version); }
List<Device*> DevicesOf(const Client& client) { return ListOf(client.devices); }

}  // namespace

absl::StatusOr<Device*> Client::DeviceNumbered(int64_t id) const {
  if (id >= 0 && id < std::ssize(devices)) return devices[id];
  return absl::InvalidArgumentError(absl::StrCat("hlod has no device ", id));
}

void AddClientFunctions(FunctionTable& table) {
  table.Set("Plugin_Initialize", Initialize);
  table.Set("Plugin_Attributes", PluginAttributes);
  table.Set("Client_Create", Try<CreateArguments, Create>);
  table.Set("Client_Destroy", Destroy<Client>);
  table.Set("Client_PlatformName", Get<Client, NameOf>);
  table.Set("Client_ProcessIndex", Get<Client, ProcessOf>);
  table.Set("Client_PlatformVersion", Get<Client, VersionOf>);
  table.Set("Client_Devices", Get<Client, DevicesOf>);
  table.Set("Client_AddressableDevices", Get<Client, DevicesOf>);
  table.Set("Client_AddressableMemories", Get<Client, DevicesOf>);
  table.Set("Client_LookupDevice", Try<LookupArguments, Lookup>);
  table.Set("Client_LookupAddressableDevice", Try<LookupArguments, Lookup>);
}

}  // namespace hlod::pjrt
