// PJRT's executables: compiling, describing and running them.

#include <algorithm>
#include <atomic>
#include <cstring>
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
#include "client_libs/pjrt/function_table.h"
#include "client_libs/pjrt/hooks.h"
#include "compiler/base/status_macros.h"

namespace hlod::pjrt {
namespace {

struct Compiled {
  Device* device = nullptr;
  std::unique_ptr<Program> program;
  std::string name;
  std::vector<Shape> arguments;
  std::vector<Shape> results;

  // The results again, in the forms that PJRT asks for.
  std::vector<BufferType> result_types;
  std::vector<size_t> result_ranks;
  std::vector<int64_t> result_sizes;
  std::vector<const char*> memory_kinds;
  std::vector<size_t> memory_kind_lengths;
};

// It stands for PJRT's loaded and unloaded executables alike.
struct Executable {
  std::shared_ptr<const Compiled> compiled;
  std::atomic<bool> is_deleted = false;  // It then refuses to run, until it is destroyed.
};

struct Source {
  Header header;
  Text code;
  Text format;
};

struct CompileArguments {
  Header header;
  Client* client;
  const Source* source;
  Text options;
  Executable* executable;
};

absl::StatusOr<Device*> DeviceFor(const CompileArguments& arguments) {
  wire::CompileOptions options;
  if (!options.ParseFromString(ViewOf(arguments.options))) {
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
  return arguments.client->DeviceNumbered(is_assigned ? partitions[0].devices(0) : 0);
}

absl::StatusOr<std::string> ModuleOf(const Source& source) {
  if (ViewOf(source.format) == "hlo") return std::string(ViewOf(source.code));
  if (ViewOf(source.format) == "mlir") return ConvertToHlo(ViewOf(source.code));
  return absl::UnimplementedError(
      absl::StrCat("hlod takes no programs in the format ", ViewOf(source.format)));
}

std::string NameOfModule(std::string_view module) {
  wire::ModuleName message;
  return message.ParseFromString(module) ? message.name() : "";
}

absl::Status Compile(CompileArguments& arguments) {
  auto compiled = std::make_shared<Compiled>();
  HLOD_ASSIGN_OR_RETURN(compiled->device, DeviceFor(arguments));
  HLOD_ASSIGN_OR_RETURN(std::string module, ModuleOf(*arguments.source));
  compiled->name = NameOfModule(module);
  HLOD_ASSIGN_OR_RETURN(compiled->program, compiled->device->engine->Compile(std::move(module)));
  const v1::Signature& signature = compiled->program->info().signature();
  HLOD_ASSIGN_OR_RETURN(compiled->arguments, ImportArrayShapes(signature.arguments()));
  HLOD_ASSIGN_OR_RETURN(compiled->results, ImportArrayShapes(signature.results()));
  for (const Shape& result : compiled->results) {
    compiled->result_types.push_back(BufferTypeOf(result.type()));
    compiled->result_ranks.push_back(result.rank());
    std::ranges::copy(result.dims(), std::back_inserter(compiled->result_sizes));
  }
  compiled->memory_kinds.resize(compiled->results.size(), std::data(kMemoryKind));
  compiled->memory_kind_lengths.resize(compiled->results.size(), kMemoryKind.size());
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
};

absl::Status Execute(ExecuteArguments& call) {
  const Compiled& compiled = *call.executable->compiled;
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
  for (const v1::Signature::Alias& alias : compiled.program->info().signature().aliases()) {
    if (std::ranges::count(call.options->kept.span(), alias.argument()) == 0) {
      buffers[alias.argument()]->Delete();
    }
  }
  std::shared_ptr<Event> done;
  HLOD_ASSIGN_OR_RETURN(Arrays results, compiled.program->Run(std::move(arguments), done));
  for (size_t i = 0; i < results.size(); ++i) {
    call.results[0][i] = new Buffer(*compiled.device, std::move(results[i]));
  }
  // On a daemon, a true event would cost every run a reply. Its callbacks are over by now, and all
  // else that it does, or fails to do, shows in its results.
  if (call.events != nullptr) call.events[0] = HandleOf(std::move(done));
  return absl::OkStatus();
}

struct MemoryArguments {
  Header header;
  Executable* executable;
  int64_t code_bytes;
  int64_t argument_bytes;
  int64_t result_bytes;
  int64_t aliased_bytes;
  int64_t temp_bytes;
};

Error* MemoryUse(MemoryArguments* use) {
  const Compiled& compiled = *use->executable->compiled;
  // Later versions have more counts.
  std::memset(&use->code_bytes, 0, use->header.size - offsetof(MemoryArguments, code_bytes));
  for (const Shape& shape : compiled.arguments) use->argument_bytes += shape.byte_size();
  for (const Shape& shape : compiled.results) use->result_bytes += shape.byte_size();
  for (const v1::Signature::Alias& alias : compiled.program->info().signature().aliases()) {
    use->aliased_bytes += compiled.results[alias.result()].byte_size();
  }
  use->temp_bytes = compiled.program->info().statistics().temp_bytes();
  return nullptr;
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
Text NameOf(const Executable& x) { return ListOf(x.compiled->name); }
Text KeyOf(const Executable& x) { return ListOf(x.compiled->program->info().key()); }
size_t ResultCount(const Executable& x) { return x.compiled->results.size(); }
List<BufferType> ResultTypes(const Executable& x) { return ListOf(x.compiled->result_types); }
List<Device*> DevicesOf(const Executable& x) { return x.compiled->device->alone(); }

}  // namespace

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
  table.Set("Executable_GetCompiledMemoryStats", MemoryUse);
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
