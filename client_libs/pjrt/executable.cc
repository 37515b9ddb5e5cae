// PJRT's executables: compiling, saving, describing and running them.

#include "client_libs/pjrt/executable.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backends/artifact/array_shape.h"
#include "client_libs/pjrt/buffer.h"
#include "client_libs/pjrt/buffer_type.h"
#include "client_libs/pjrt/client.h"
#include "client_libs/pjrt/compile_options.pb.h"
#include "client_libs/pjrt/direct_compile.h"
#include "client_libs/pjrt/function_table.h"
#include "client_libs/pjrt/hooks.h"
#include "compiler/base/status_macros.h"

namespace hlod::pjrt {
namespace {

struct CompileArguments {
  Header header;
  Client* client;
  const Code* code;
  Text options;
  Executable* executable;
};

absl::StatusOr<Device*> DeviceFor(Text serialized_options, const Client& client) {
  wire::CompileOptions options;
  if (!options.ParseFromString(ViewOf(serialized_options))) {
    return absl::InvalidArgumentError("the compile options are not a CompileOptionsProto");
  }
  const wire::CompileOptions::Build& build = options.build();
  if (build.replicas() > 1 || build.partitions() > 1) {
    return absl::UnimplementedError(
        absl::StrCat("hlod runs a program on one device, and this one has ", build.replicas(),
                     " replicas of ", build.partitions(), " partitions"));
  }
  const auto& partitions = build.assignment().partitions();
  const bool is_assigned = !partitions.empty() && partitions[0].devices_size() > 0;
  return client.DeviceNumbered(is_assigned ? partitions[0].devices(0) : 0);
}

absl::Status DescribeResults(Compiled& compiled) {
  const std::vector<std::string>& kinds = compiled.source->result_memory_kinds;
  HLOD_ASSIGN_OR_RETURN(compiled.results, ImportArrayShapes(compiled.info().signature().results()));
  for (size_t i = 0; i < compiled.results.size(); ++i) {
    const Shape& result = compiled.results[i];
    compiled.result_types.push_back(BufferTypeOf(result.type()));
    compiled.result_ranks.push_back(result.rank());
    std::ranges::copy(result.dims(), std::back_inserter(compiled.result_sizes));
    auto& memories = compiled.device->owned_memories;
    const bool is_named = kinds.size() == compiled.results.size() && !kinds[i].empty();
    Memory* memory =
        is_named ? std::ranges::find(memories, kinds[i], &Memory::kind) : memories.begin();
    if (memory == memories.end())
      return absl::UnimplementedError(absl::StrCat("hlod has no memory of the kind ", kinds[i]));
    compiled.result_memories.push_back(memory);
    compiled.memory_kinds.push_back(std::data(memory->kind));
    compiled.memory_kind_lengths.push_back(memory->kind.size());
  }
  return absl::OkStatus();
}

absl::Status Compile(CompileArguments& arguments) {
  HLOD_ASSIGN_OR_RETURN(Device* const device, DeviceFor(arguments.options, *arguments.client));
  HLOD_ASSIGN_OR_RETURN(auto source,
                        ReadSource(ViewOf(arguments.code->format), ViewOf(arguments.code->bytes)));
  HLOD_ASSIGN_OR_RETURN(auto compiled, CompileFor(*device, std::move(source)));
  arguments.executable = new Executable{std::move(compiled)};
  return absl::OkStatus();
}

struct SerializeArguments {
  Header header;
  const Executable* executable;
  Text bytes;
  std::string* owner;
  void (*destroy)(std::string* owner);
};

absl::Status Serialize(SerializeArguments& arguments) {
  const Compiled& compiled = *arguments.executable->compiled;
  HLOD_ASSIGN_OR_RETURN(std::string saved, SaveSource(*compiled.source, compiled.device->id));
  arguments.owner = new std::string(std::move(saved));
  arguments.bytes = ListOf(*arguments.owner);
  arguments.destroy = [](std::string* owner) { delete owner; };
  return absl::OkStatus();
}

struct DeserializeArguments {
  Header header;
  Client* client;
  Text bytes;
  Executable* executable;
  Text options;  // Only in later versions.
};

absl::Status Deserialize(DeserializeArguments& arguments) {
  if (auto compiled = ClaimDirectCompile(ViewOf(arguments.bytes))) {
    arguments.executable = new Executable{std::move(compiled)};
    return absl::OkStatus();
  }
  int device_id = 0;
  HLOD_ASSIGN_OR_RETURN(auto source, OpenSavedSource(ViewOf(arguments.bytes), device_id));
  const bool has_options = arguments.header.size >= sizeof arguments && arguments.options.size > 0;
  HLOD_ASSIGN_OR_RETURN(Device* const device, has_options
                                                  ? DeviceFor(arguments.options, *arguments.client)
                                                  : arguments.client->DeviceNumbered(device_id));
  HLOD_ASSIGN_OR_RETURN(auto compiled, CompileFor(*device, std::move(source)));
  arguments.executable = new Executable{std::move(compiled)};
  return absl::OkStatus();
}

struct ExecuteOptions {
  Header header;
  void* sends_and_receives[4];
  int launch;
  List<int64_t> kept;
};

// Each list has an entry for each device, so one.
struct ExecuteArguments {
  Header header;
  Executable* executable;
  const ExecuteOptions* options;
  Buffer* const* const* arguments;
  size_t device_count;
  size_t argument_count;
  Buffer** const* results;
  EventHandle** events;  // May be null.
  Device* device;        // Null for the one that it was compiled for.
};

absl::StatusOr<const Compiled*> CompiledFor(Device* device, Executable& executable) {
  if (device == nullptr || device == executable.compiled->device) return executable.compiled.get();
  const absl::MutexLock lock(executable.mutex);
  std::shared_ptr<const Compiled>& compiled = executable.elsewhere[device];
  if (compiled == nullptr) {
    HLOD_ASSIGN_OR_RETURN(compiled, CompileFor(*device, executable.compiled->source));
  }
  return compiled.get();
}

absl::Status Execute(ExecuteArguments& call) {
  HLOD_ASSIGN_OR_RETURN(const Compiled* const found, CompiledFor(call.device, *call.executable));
  const Compiled& compiled = *found;
  if (call.executable->is_deleted) return absl::InvalidArgumentError("the executable was deleted");
  if (call.device_count != 1 || call.argument_count != compiled.arguments.size()) {
    return absl::InvalidArgumentError(absl::StrCat("the program takes ", compiled.arguments.size(),
                                                   " arguments on one device, and got ",
                                                   call.argument_count, " on ", call.device_count));
  }
  const absl::Span<Buffer* const> buffers(call.arguments[0], call.argument_count);
  Arrays arguments(buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (&buffers[i]->device() != compiled.device) {
      return absl::InvalidArgumentError(absl::StrCat("argument ", i, " is on another device"));
    }
    HLOD_ASSIGN_OR_RETURN(arguments[i], buffers[i]->array());
  }
  for (const v1::Signature::Alias& alias : compiled.info().signature().aliases()) {
    if (alias.argument() < buffers.size() &&
        std::ranges::count(call.options->kept.span(), alias.argument()) == 0) {
      buffers[alias.argument()]->Delete();
    }
  }
  std::shared_ptr<Event> done;
  HLOD_ASSIGN_OR_RETURN(Arrays results, compiled.program->Run(std::move(arguments), done));
  // On a daemon, learning of the end costs a reply. JAX asks with every run and waits only for host
  // callbacks, which are over by now.
  if (done == nullptr && call.events != nullptr && !results.empty() && !HasHooks())
    done = results[0]->Ready();
  for (size_t i = 0; i < results.size(); ++i) {
    call.results[0][i] = new Buffer(*compiled.result_memories[i], std::move(results[i]));
  }
  if (call.events != nullptr) call.events[0] = HandleOf(std::move(done));
  return absl::OkStatus();
}

template <typename T>
struct Ragged {
  size_t count;
  const T* items;
  const size_t* lengths;
};

Ragged<int64_t> ResultSizes(const Executable& executable) {
  const Compiled& compiled = *executable.compiled;
  return {compiled.results.size(), compiled.result_sizes.data(), compiled.result_ranks.data()};
}

Ragged<const char*> ResultMemoryKinds(const Executable& executable) {
  const Compiled& compiled = *executable.compiled;
  return {compiled.results.size(), compiled.memory_kinds.data(),
          compiled.memory_kind_lengths.data()};
}

Error* Delete(Subject<Executable>* executable) {
  executable->object->is_deleted = true;
  return nullptr;
}

size_t One(const Executable&) { return 1; }
Executable* CopyOf(const Executable& x) { return new Executable{x.compiled}; }
bool IsDeleted(const Executable& x) { return x.is_deleted; }
int64_t CodeBytes(const Executable&) { return 0; }  // The daemon does not tell.
Text NameOf(const Executable& x) { return ListOf(x.compiled->source->name); }
Text KeyOf(const Executable& x) { return ListOf(x.compiled->info().key()); }
size_t ResultCount(const Executable& x) { return x.compiled->results.size(); }
List<BufferType> ResultTypes(const Executable& x) { return ListOf(x.compiled->result_types); }
List<Device*> DevicesOf(const Executable& x) { return x.compiled->device->alone(); }

}  // namespace

absl::StatusOr<std::shared_ptr<const Compiled>> CompileFor(Device& device,
                                                           std::shared_ptr<const Source> source) {
  auto compiled = std::make_shared<Compiled>(&device, std::move(source));
  absl::StatusOr<std::unique_ptr<Program>> program = device.engine->Compile(compiled->source);
  if (!program.ok()) return compiled->source->Explain(program.status());
  compiled->program = *std::move(program);
  HLOD_ASSIGN_OR_RETURN(compiled->arguments,
                        ImportArrayShapes(compiled->info().signature().arguments()));
  if (compiled->source->constants.size() > compiled->arguments.size())
    return absl::InvalidArgumentError("the executable has too many constants");
  compiled->arguments.resize(compiled->arguments.size() - compiled->source->constants.size());
  HLOD_RETURN_IF_ERROR(DescribeResults(*compiled));
  Remember(compiled);
  return compiled;
}

void AddExecutableFunctions(FunctionTable& table) {
  table.Set("Client_Compile", Try<CompileArguments, Compile>);
  table.Set("Executable_Destroy", Destroy<Executable>);
  table.Set("Executable_Name", Get<Executable, NameOf>);
  table.Set("Executable_NumReplicas", Get<Executable, One>);
  table.Set("Executable_NumPartitions", Get<Executable, One>);
  table.Set("Executable_NumOutputs", Get<Executable, ResultCount>);
  table.Set("Executable_OutputElementTypes", Get<Executable, ResultTypes>);
  table.Set("Executable_OutputDimensions", Get<Executable, ResultSizes>);
  table.Set("Executable_OutputMemoryKinds", Get<Executable, ResultMemoryKinds>);
  table.Set("Executable_Fingerprint", Get<Executable, KeyOf>);
  table.Set("Executable_Serialize", Try<SerializeArguments, Serialize>);
  table.Set("Executable_DeserializeAndLoad", Try<DeserializeArguments, Deserialize>);
  table.Set("Executable_SizeOfGeneratedCodeInBytes", Get<Executable, CodeBytes>);
  table.Set("LoadedExecutable_Delete", Delete);
  table.Set("LoadedExecutable_IsDeleted", Get<Executable, IsDeleted>);
  table.Set("LoadedExecutable_Destroy", Destroy<Executable>);
  table.Set("LoadedExecutable_GetExecutable", Get<Executable, CopyOf>);
  table.Set("LoadedExecutable_AddressableDevices", Get<Executable, DevicesOf>);
  table.Set("LoadedExecutable_Fingerprint", Get<Executable, KeyOf>);
  table.Set("LoadedExecutable_Execute", Try<ExecuteArguments, Execute>);
}

}  // namespace hlod::pjrt
