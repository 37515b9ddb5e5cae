// The functions that a handler of XLA's FFI can call.

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <thread>

#include "backends/cpu/runtime/foreign/abi.h"
#include "backends/cpu/runtime/thread_pool.h"

namespace hlod::cpu::ffi {
namespace {

Error* NewError(absl::StatusCode code, const char* message) {
  return new Error{static_cast<int32_t>(code), message};
}

Error* Lacks(void* /*arguments*/) {
  return NewError(
      absl::StatusCode::kUnimplemented,
      "the handler asks for a stream, user data or a registry, which hlod does not have");
}

// Most functions take one object, and give or take one value.
template <typename Object, typename Value = void*>
struct Arguments {
  Header header;
  Object* object;
  Value value;
};

Error* CreateError(Arguments<const char, int32_t>* x) { return new Error{x->value, x->object}; }
void DestroyError(Arguments<Error>* x) { delete x->object; }

struct Details {
  Header header;
  const Error* error;
  const char* message;
  int32_t code;  // Only in later versions.
};

void GetDetails(Details* x) {
  x->message = x->error->message.c_str();
  if (x->header.size > offsetof(Details, code)) x->code = x->error->code;
}

struct State {
  Header header;
  Context* context;
  Stage stage;
  const void* type;
  void* state;
};

Error* SetState(State* x) {
  x->context->states.at(x->stage) = x->state;
  return nullptr;
}

Error* GetState(State* x) {
  x->state = x->context->states.at(x->stage);
  return x->state != nullptr
             ? nullptr
             : NewError(absl::StatusCode::kNotFound, "the handler's state is not set");
}

struct Allocation {
  Header header;
  Context* context;
  size_t size;
  size_t alignment;
  void* data;
};

Error* Allocate(Allocation* x) {
  if (posix_memalign(&x->data, std::max(x->alignment, sizeof(void*)), x->size) == 0) return nullptr;
  return NewError(absl::StatusCode::kResourceExhausted,
                  "the system refused the handler's scratch memory");
}

struct Release {
  Header header;
  Context* context;
  size_t size;
  void* data;
};

Error* Free(Release* x) {
  std::free(x->data);
  return nullptr;
}

struct Task {
  Header header;
  Context* context;
  void (*run)(void* data);
  void* data;
};

// A task may wait for another, which the pool's tasks may not.
Error* Schedule(Task* x) {
  std::thread(x->run, x->data).detach();
  return nullptr;
}

Error* CountThreads(Arguments<Context, int64_t*>* x) {
  *x->value = ThreadPool::Shared().threads();
  return nullptr;
}

Error* CreateFuture(Arguments<Event>* x) {
  x->object = new Event();
  return nullptr;
}

Error* SetAvailable(Arguments<Event>* x) {
  x->object->Set(absl::OkStatus());
  return nullptr;
}

Error* SetFailed(Arguments<Event, Error*>* x) {
  x->object->Set(StatusOf(x->value));
  return nullptr;
}

Error* GetRun(Arguments<Context, int64_t>* x) {
  x->value = x->object->run;
  return nullptr;
}

Error* GetOrdinal(Arguments<Context, int32_t>* x) {
  x->value = 0;
  return nullptr;
}

Error* FindExtension(Arguments<Context, std::array<int64_t, 2>>* type_and_address) {
  type_and_address->value[1] = 0;
  return nullptr;
}

Error* GetOptions(Arguments<Context, const Dictionary*>* x) {
  static constexpr Dictionary kNone;
  x->value = &kNone;
  return nullptr;
}

// The replica and the partition, and how many there are of each.
Error* GetPlace(Arguments<Context, std::array<int32_t, 4>>* x) {
  x->value = {0, 0, 1, 1};
  return nullptr;
}

void* Erased(auto* function) { return reinterpret_cast<void*>(function); }

}  // namespace

struct Api {
  Header header = {sizeof(Api)};
  Header version_header = {sizeof(Header) + 2 * sizeof(int)};
  int major_version = 0;
  int minor_version = 6;
  const void* xla_internals = nullptr;
  std::array<void*, 21> functions;
};

const Api* TheApi() {
  static const Api kApi = {
      .functions = {Erased(CreateError),  Erased(GetDetails),   Erased(DestroyError),
                    Erased(Lacks),  // Registers a handler.
                    Erased(Lacks),  // Gets a GPU's stream.
                    Erased(Lacks),  // Registers a type.
                    Erased(Lacks),  // Gets user data.
                    Erased(SetState),     Erased(GetState),     Erased(Allocate),
                    Erased(Free),         Erased(Schedule),     Erased(CountThreads),
                    Erased(CreateFuture), Erased(SetAvailable), Erased(SetFailed),
                    Erased(GetRun),       Erased(GetOrdinal),   Erased(FindExtension),
                    Erased(GetOptions),   Erased(GetPlace)}};
  return &kApi;
}

absl::Status StatusOf(Error* error) {
  const std::unique_ptr<Error> owned(error);
  if (error == nullptr) return absl::OkStatus();
  return {
      error->code == 0 ? absl::StatusCode::kUnknown : static_cast<absl::StatusCode>(error->code),
      error->message};
}

}  // namespace hlod::cpu::ffi
