#ifndef HLOD_SERVER_WORKERS_REQUEST_MODULE_H_
#define HLOD_SERVER_WORKERS_REQUEST_MODULE_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/base/cancellation.h"
#include "compiler/hlo/module.h"
#include "compiler/hlo/module_limits.h"
#include "protos/service.pb.h"

namespace hlod {

struct RequestLimits {
  ModuleLimits module;
  int64_t max_nesting = kMaxCallDepth;  // Of computations that call one another.
};

// These read and verify the request's module. The first adds the request's donations.
absl::StatusOr<Module> ModuleOfRequest(const v1::CompileRequest& request,
                                       const RequestLimits& limits,
                                       const CancelFlag* cancel = nullptr);
absl::StatusOr<Module> ModuleOfRequest(const v1::InferValuesRequest& request,
                                       const RequestLimits& limits);

// For each parameter, the position of its first leaf among all arguments; then their count.
std::vector<int64_t> FirstArguments(const Module& module);

}  // namespace hlod

#endif  // HLOD_SERVER_WORKERS_REQUEST_MODULE_H_
