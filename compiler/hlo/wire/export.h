#ifndef HLOD_COMPILER_HLO_WIRE_EXPORT_H_
#define HLOD_COMPILER_HLO_WIRE_EXPORT_H_

#include "compiler/hlo/module.h"
#include "protos/hlo.pb.h"

namespace hlod {

// Converts a module to XLA's wire format. Names that are empty, repeated or not identifiers are
// replaced.
xla::HloModuleProto ExportModule(const Module& module);

}  // namespace hlod

#endif  // HLOD_COMPILER_HLO_WIRE_EXPORT_H_
