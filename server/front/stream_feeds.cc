#include "server/front/stream_feeds.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "backends/artifact/array_shape.h"
#include "backends/artifact/tensor.h"
#include "compiler/base/status_macros.h"
#include "server/programs/buffer.h"

namespace hlod {

absl::Status StreamFeeds::Infeed(absl::Span<const Shape> shapes, absl::Span<void* const> buffers) {
  v1::StreamInput input;
  if (!AwaitClient([&] { return stream_.Read(&input); })) {
    if (context_.IsCancelled()) return absl::CancelledError("cancelled");
    return absl::OutOfRangeError(
        absl::StrCat("the program wants another infeed, and the client ended after ", infeeds_));
  }
  const auto invalid = [number = infeeds_++](const auto&... parts) {
    return absl::InvalidArgumentError(absl::StrCat("infeed ", number, parts...));
  };
  const auto& leaves = input.infeed().leaves();
  if (leaves.size() != shapes.size()) {
    return invalid(" has ", leaves.size(), " arrays, but the program takes ", shapes.size());
  }
  for (int i = 0; i < leaves.size(); ++i) {
    HLOD_ASSIGN_OR_RETURN(const Shape shape, ShapeOfTensor(leaves[i]));
    if (shapes[i].is_token() && shape.byte_size() == 0) continue;
    if (shape != shapes[i]) {
      return invalid(": array ", i, " is ", shape.ToString(), ", but the program takes ",
                     shapes[i].ToString());
    }
    const std::string& data = leaves[i].data();
    char* buffer = static_cast<char*>(buffers[i]);
    if (shape.type() == ElementType::kPred) {
      std::ranges::transform(data, buffer, [](char byte) { return byte != 0; });
    } else {
      std::ranges::copy(data, buffer);
    }
  }
  return absl::OkStatus();
}

absl::Status StreamFeeds::Outfeed(absl::Span<const Shape> shapes,
                                  absl::Span<const void* const> buffers) {
  v1::StreamOutput output;
  v1::Feed& feed = *output.mutable_outfeed();
  int64_t total = 0;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const int64_t size = shapes[i].byte_size();
    if ((total += size) > kMaxResponseBytes) {
      return absl::ResourceExhaustedError(
          absl::StrCat("one outfeed can give at most ", kMaxResponseBytes, " bytes"));
    }
    v1::Tensor& leaf = *feed.add_leaves();
    *leaf.mutable_shape() = ExportArrayShape(shapes[i]);
    leaf.set_data(std::string_view(static_cast<const char*>(buffers[i]), size));
  }
  if (AwaitClient([&] { return stream_.Write(output); })) return absl::OkStatus();
  return absl::CancelledError("cancelled");
}

// Ending the call loses the reason for it, so a run that only passes through here gets one beat to
// stop by itself.
void StreamFeeds::Interrupt() {
  if (std::exchange(was_interrupted_, true) && is_waiting_) context_.TryCancel();
}

bool StreamFeeds::AwaitClient(absl::FunctionRef<bool()> transfer) {
  is_waiting_ = true;
  const bool succeeded = transfer();
  is_waiting_ = false;
  return succeeded;
}

}  // namespace hlod
