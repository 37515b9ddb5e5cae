#ifndef HLOD_CLIENT_LIBS_PJRT_SOURCE_H_
#define HLOD_CLIENT_LIBS_PJRT_SOURCE_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "protos/service.pb.h"

namespace hlod::pjrt {

// A program as a framework gave it, but that its large constants have become its last arguments.
// Those never go through the compiler, the cache or an artifact.
struct Source {
  absl::StatusOr<Module> Read() const;

  // Adds the line of the framework's program that an error is about.
  absl::Status Explain(const absl::Status& error) const;

  v1::CompileRequest request;  // With the module, and no target.
  std::string name;
  std::vector<std::string> result_memory_kinds;  // See StablehloOutline.
  std::vector<Literal> constants;
  bool may_call_back = false;  // True if it has a host callback, and seldom otherwise.
};

// `format` is PJRT's name for it. Most faults of a module are left for the daemon to find.
absl::StatusOr<std::shared_ptr<const Source>> ReadSource(std::string_view format,
                                                         std::string_view code);

absl::StatusOr<std::string> SaveSource(const Source& source, int device_id);
absl::StatusOr<std::shared_ptr<const Source>> OpenSavedSource(std::string_view bytes,
                                                              int& device_id);

}  // namespace hlod::pjrt

#endif  // HLOD_CLIENT_LIBS_PJRT_SOURCE_H_
