#ifndef HLOD_COMPILER_HLO_WIRE_IMPORT_H_
#define HLOD_COMPILER_HLO_WIRE_IMPORT_H_

#include "absl/status/statusor.h"
#include "compiler/base/cancellation.h"
#include "compiler/hlo/module.h"
#include "compiler/hlo/module_limits.h"
#include "protos/hlo.pb.h"

namespace hlod {

// Converts a module from XLA's wire format, and verifies it. Ids may be any distinct numbers.
absl::StatusOr<Module> ImportModule(const xla::HloModuleProto& proto,
                                    const ModuleLimits& limits = {},
                                    const CancelFlag* cancel = nullptr);

}  // namespace hlod

#endif  // HLOD_COMPILER_HLO_WIRE_IMPORT_H_
