#include "client_libs/pjrt/hooks.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "backends/artifact/tensor.h"
#include "backends/cpu/runtime/foreign/foreign_call.h"
#include "compiler/base/status_macros.h"

namespace hlod::pjrt {
namespace {

using Answer = absl::StatusOr<std::string>;

// It passes `answer` on to hlod_answer before it returns.
using Hook = void (*)(const char* question, size_t size, Answer* answer);

// In the order of client_libs/python/hlod/jax_hooks.py.
enum Question : uint8_t { kCallBack, kForeignFunction, kOtherDaemon, kInterrupts, kCount };

// Set once, before PJRT's first call.
std::array<Hook, kCount> hooks = {};

Answer Ask(Question kind, std::string_view question) {
  const Hook hook = hooks[kind];
  if (hook == nullptr) {
    return absl::FailedPreconditionError(
        "host callbacks need the plugin to be loaded by hlod's Python package");
  }
  Answer answer = absl::CancelledError("Python was interrupted");
  hook(question.data(), question.size(), &answer);
  return answer;
}

absl::StatusOr<cpu::ForeignHandlers> FindForeignFunction(std::string_view name) {
  HLOD_ASSIGN_OR_RETURN(const std::string addresses, Ask(kForeignFunction, name));
  cpu::ForeignHandlers handlers = {};
  std::memcpy(static_cast<void*>(handlers.data()), addresses.data(),
              std::min(addresses.size(), sizeof handlers));
  if (handlers[cpu::ffi::kExecute] != nullptr) return handlers;
  return absl::UnimplementedError(
      absl::StrCat("the custom call ", name,
                   " is not supported: no FFI handler of that name is registered for cpu"));
}

}  // namespace

extern "C" void hlod_set_hooks(const Hook* given) {
  std::copy_n(given, hooks.size(), hooks.begin());
  cpu::SetForeignResolver(FindForeignFunction);
}

// With a code other than 0, the bytes are the error's message.
extern "C" void hlod_answer(Answer* answer, int code, const char* bytes, size_t size) {
  if (code == 0) {
    answer->emplace(bytes, size);
  } else {
    *answer = absl::Status(static_cast<absl::StatusCode>(code), {bytes, size});
  }
}

bool HasHooks() { return hooks[0] != nullptr; }

absl::StatusOr<std::string> AskForPrivateDaemon(std::string_view cause) {
  return Ask(kOtherDaemon, cause);
}

bool SigintInterrupts() { return !Ask(kInterrupts, "").value_or("").empty(); }

absl::StatusOr<std::vector<Literal>> CallBack(absl::Span<const Literal> request) {
  v1::Feed feed;
  for (const Literal& leaf : request) *feed.add_leaves() = ExportTensor(leaf);
  HLOD_ASSIGN_OR_RETURN(const std::string answer, Ask(kCallBack, feed.SerializeAsString()));
  if (!feed.ParseFromString(answer)) return absl::InternalError("a callback's answer is no Feed");
  std::vector<Literal> leaves;
  for (const v1::Tensor& tensor : feed.leaves()) {
    HLOD_ASSIGN_OR_RETURN(leaves.emplace_back(), ImportTensor(tensor));
  }
  return leaves;
}

}  // namespace hlod::pjrt
