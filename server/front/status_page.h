#ifndef HLOD_SERVER_FRONT_STATUS_PAGE_H_
#define HLOD_SERVER_FRONT_STATUS_PAGE_H_

#include <string>

#include "protos/service.pb.h"

namespace hlod {

// An HTML page with no script, which reloads itself.
std::string StatusPage(const v1::StatusResponse& status);

}  // namespace hlod

#endif  // HLOD_SERVER_FRONT_STATUS_PAGE_H_
