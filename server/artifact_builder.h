#ifndef HLOD_SERVER_ARTIFACT_BUILDER_H_
#define HLOD_SERVER_ARTIFACT_BUILDER_H_

#include "absl/status/statusor.h"
#include "backends/backend.h"
#include "compiler/hlo/module.h"
#include "compiler/hlo/module_limits.h"
#include "protos/service.pb.h"
#include "server/target.h"

// The stateless part of a compile: from a request to a module, and from a module to an artifact.
namespace hlod {

// Reads and verifies the request's text or proto, and adds the request's donations.
absl::StatusOr<Module> ModuleOfRequest(const v1::CompileRequest& request,
                                       const ModuleLimits& limits);

// Runs the target's compiler. The artifact's key and build id are left for the caller.
absl::StatusOr<v1::Artifact> BuildArtifact(Module module, const Target& target,
                                           const CompileOptions& options);

}  // namespace hlod

#endif  // HLOD_SERVER_ARTIFACT_BUILDER_H_
