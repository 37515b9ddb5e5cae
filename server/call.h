#ifndef HLOD_SERVER_CALL_H_
#define HLOD_SERVER_CALL_H_

#include <cstdint>

#include "compiler/base/cancellation.h"

namespace hlod {

// The request that a piece of work is for.
struct Call {
  uint64_t id = 0;  // In each of its log lines.
  const CancelFlag* cancel = nullptr;
};

}  // namespace hlod

#endif  // HLOD_SERVER_CALL_H_
