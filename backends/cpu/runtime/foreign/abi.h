// The layouts of XLA's foreign function interface, as of its versions 0.3 to 0.6. A struct that
// starts with a Header may go on past the fields that we declare.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_FOREIGN_ABI_H_
#define HLOD_BACKENDS_CPU_RUNTIME_FOREIGN_ABI_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "backends/event.h"

namespace hlod::cpu::ffi {

struct Header {
  size_t size = 0;
  void* extension = nullptr;
};

// A function returns null, or one of these for its caller to destroy.
struct Error {
  int32_t code;
  std::string message;
};

struct Buffer {
  Header header = {sizeof(Buffer)};
  int32_t type;
  void* data;
  int64_t rank;
  const int64_t* sizes;
};

struct Text {
  const char* data;
  size_t size;
};

struct Scalar {
  int32_t type;
  const void* value;
};

struct Array {
  int32_t type;
  size_t size;
  const void* values;
};

// The operands or the results.
struct Buffers {
  static constexpr int32_t kBufferKind = 1;

  Header header = {sizeof(Buffers)};
  int64_t size = 0;
  const int32_t* kinds = nullptr;
  const Buffer* const* buffers = nullptr;
};

struct Dictionary {
  Header header = {sizeof(Dictionary)};
  int64_t size = 0;
  const int32_t* kinds = nullptr;
  const Text* const* names = nullptr;
  const void* const* values = nullptr;  // Each an Array, a Dictionary, a Scalar or a Text.
};

// A handler has a function for each, of which only the last is required.
enum Stage : int32_t { kInstantiate, kPrepare, kInitialize, kExecute, kStageCount };

// What a handler passes back to the functions of the Api.
struct Context {
  std::array<void*, kStageCount> states = {};
  int64_t run = 0;
};

struct Api;

struct CallFrame {
  Header header = {sizeof(CallFrame) - sizeof(void*)};  // Handlers check it, without the future.
  const Api* api;
  Context* context;
  Stage stage;
  Buffers operands;
  Buffers results;
  Dictionary attributes;
  Event* future = nullptr;  // Set by a handler that has not finished when it returns.
};

using Handler = Error* (*)(CallFrame * frame);

// The functions that handlers call.
const Api* TheApi();

// Destroys the error.
absl::Status StatusOf(Error* error);

}  // namespace hlod::cpu::ffi

#endif  // HLOD_BACKENDS_CPU_RUNTIME_FOREIGN_ABI_H_
