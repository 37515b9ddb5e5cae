#ifndef HLOD_TESTS_HARNESS_RECORDED_FEEDS_H_
#define HLOD_TESTS_HARNESS_RECORDED_FEEDS_H_

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "backends/executable.h"
#include "compiler/hlo/literal.h"

namespace hlod {

inline Literal LiteralAt(const Shape& shape, const void* data) {
  if (shape.is_token()) return Literal(shape);
  return {shape, std::string(static_cast<const char*>(data), shape.byte_size())};
}

// Feeds a run the given arrays, and then 1, 2, 0, 1, 2, 0 and so on, and keeps what it sends.
class RecordedFeeds final : public HostFeeds {
 public:
  explicit RecordedFeeds(absl::Span<const Literal> given = {}) : given_(given) {}

  absl::Status Infeed(absl::Span<const Shape> shapes, absl::Span<void* const> buffers) override {
    for (size_t leaf = 0; leaf < shapes.size(); ++leaf) {
      Literal array(shapes[leaf]);
      for (int64_t i = 0; i < shapes[leaf].element_count(); ++i) array.SetInt(i, ++count_ % 3);
      if (!given_.empty() && given_.front().shape() == shapes[leaf]) {
        array = given_.front();
        given_.remove_prefix(1);
      }
      std::ranges::copy(array.bytes(), static_cast<char*>(buffers[leaf]));
    }
    return absl::OkStatus();
  }

  absl::Status Outfeed(absl::Span<const Shape> shapes,
                       absl::Span<const void* const> buffers) override {
    for (size_t leaf = 0; leaf < shapes.size(); ++leaf)
      sent_.push_back(LiteralAt(shapes[leaf], buffers[leaf]));
    return absl::OkStatus();
  }

  const std::vector<Literal>& sent() const { return sent_; }

 private:
  absl::Span<const Literal> given_;
  std::vector<Literal> sent_;
  int64_t count_ = 0;
};

}  // namespace hlod

#endif  // HLOD_TESTS_HARNESS_RECORDED_FEEDS_H_
