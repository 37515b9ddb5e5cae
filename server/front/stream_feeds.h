#ifndef HLOD_SERVER_FRONT_STREAM_FEEDS_H_
#define HLOD_SERVER_FRONT_STREAM_FEEDS_H_

#include "backends/executable.h"
#include "protos/service.grpc.pb.h"

namespace hlod {

// A run's infeed and outfeed, on the stream of a SubmitStreaming call. The stream's flow control
// holds back whichever side is ahead.
class StreamFeeds final : public HostFeeds {
 public:
  using Stream = grpc::ServerReaderWriter<v1::StreamOutput, v1::StreamInput>;

  StreamFeeds(const grpc::ServerContext& context, Stream& stream)
      : context_(context), stream_(stream) {}

  absl::Status Infeed(absl::Span<const Shape> shapes, absl::Span<void* const> buffers) override;
  absl::Status Outfeed(absl::Span<const Shape> shapes,
                       absl::Span<const void* const> buffers) override;

 private:
  const grpc::ServerContext& context_;
  Stream& stream_;
  int64_t infeeds_ = 0;
};

}  // namespace hlod

#endif  // HLOD_SERVER_FRONT_STREAM_FEEDS_H_
