// Keeps a field that hlod does not read from changing a module's meaning unnoticed.
// protos/hlo.proto says which are harmless and which are refused.

#ifndef HLOD_COMPILER_HLO_WIRE_UNREAD_FIELDS_H_
#define HLOD_COMPILER_HLO_WIRE_UNREAD_FIELDS_H_

#include "absl/status/status.h"
#include "google/protobuf/message.h"

namespace hlod {

// UNIMPLEMENTED, with the field's name or number, if `message` or one within it sets a field that
// is refused or unknown. The messages in the field `except` are left to the caller.
absl::Status CheckUnreadFields(const google::protobuf::Message& message, int except = 0);

}  // namespace hlod

#endif  // HLOD_COMPILER_HLO_WIRE_UNREAD_FIELDS_H_
