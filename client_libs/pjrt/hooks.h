// What the plugin asks of the Python package. client_libs/python/hlod/jax_hooks.py is the other
// side.

#ifndef HLOD_CLIENT_LIBS_PJRT_HOOKS_H_
#define HLOD_CLIENT_LIBS_PJRT_HOOKS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/hlo/literal.h"

namespace hlod::pjrt {

// Whether the package has loaded the plugin, which it does for JAX.
bool HasHooks();

// The address of the package's private daemon, which it starts if need be. `cause` is why the last
// daemon will not do, for a warning.
absl::StatusOr<std::string> AskForPrivateDaemon(std::string_view cause);

// Whether Ctrl-C raises KeyboardInterrupt, rather than going to a handler of the program's own.
bool SigintInterrupts();

// Takes the outfeed of a host callback and returns its infeed, which is absent if empty. See
// compiler/passes/expand/expand_custom_calls.h.
absl::StatusOr<std::vector<Literal>> CallBack(absl::Span<const Literal> request);

}  // namespace hlod::pjrt

#endif  // HLOD_CLIENT_LIBS_PJRT_HOOKS_H_
