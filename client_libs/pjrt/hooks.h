// What the plugin asks of the Python package. client_libs/python/hlod/jax_hooks.py is the other
// side.

#ifndef HLOD_CLIENT_LIBS_PJRT_HOOKS_H_
#define HLOD_CLIENT_LIBS_PJRT_HOOKS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client_libs/pjrt/daemon.h"
#include "compiler/hlo/literal.h"

namespace hlod::pjrt {

// Turns StableHLO into a serialized HloModuleProto.
absl::StatusOr<std::string> ConvertToHlo(std::string_view stablehlo);

// The newest version that ConvertToHlo reads, as three numbers. Empty without the hooks.
absl::Span<const int64_t> StablehloVersion();

// Starts one if need be. `cause` is why the last daemon will not do, for a warning.
absl::StatusOr<client::Client> ConnectToPrivateDaemon(const absl::Status& cause);

// Whether Ctrl-C raises KeyboardInterrupt, rather than going to a handler of the program's own.
bool SigintInterrupts();

// Is true of every serialized module that has a host callback, and seldom of another.
bool MayCallBack(std::string_view module);

// Takes the outfeed of a host callback and returns its infeed, which is absent if empty. See
// compiler/passes/expand/expand_custom_calls.h.
absl::StatusOr<std::vector<Literal>> CallBack(absl::Span<const Literal> request);

}  // namespace hlod::pjrt

#endif  // HLOD_CLIENT_LIBS_PJRT_HOOKS_H_
