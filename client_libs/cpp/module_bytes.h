#ifndef HLOD_CLIENT_LIBS_CPP_MODULE_BYTES_H_
#define HLOD_CLIENT_LIBS_CPP_MODULE_BYTES_H_

#include <string>

namespace hlod {

// The module of a request, in whichever form it has. Empty if it has none.
template <typename Request>
const std::string& ModuleBytes(const Request& request) {
  if (request.has_stablehlo()) return request.stablehlo();
  return request.has_hlo_text() ? request.hlo_text() : request.hlo_proto();
}

}  // namespace hlod

#endif  // HLOD_CLIENT_LIBS_CPP_MODULE_BYTES_H_
