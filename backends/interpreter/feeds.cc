#include "backends/interpreter/feeds.h"

#include <string>
#include <utility>
#include <vector>

#include "compiler/base/status_macros.h"

namespace hlod::interpreter {
namespace {

absl::StatusOr<Literal> Infeed(const Instruction& infeed, HostFeeds& feeds) {
  const Shape& shape = infeed.shape.element(0);
  const std::vector<Shape> shapes = shape.Leaves();
  std::vector<std::string> storage(shapes.size());
  std::vector<void*> buffers(shapes.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    storage[i].resize(shapes[i].byte_size());
    buffers[i] = storage[i].data();
  }
  HLOD_RETURN_IF_ERROR(feeds.Infeed(shapes, buffers));
  absl::Span<const void* const> filled(buffers.data(), buffers.size());
  return Literal::Tuple({TakeValue(shape, filled), Literal(Shape::Token())});
}

absl::StatusOr<Literal> Outfeed(const Literal& value, HostFeeds& feeds) {
  const std::vector<Literal> leaves = value.Leaves();
  std::vector<const void*> buffers(leaves.size());
  for (size_t i = 0; i < leaves.size(); ++i) buffers[i] = leaves[i].bytes().data();
  HLOD_RETURN_IF_ERROR(feeds.Outfeed(value.shape().Leaves(), buffers));
  return Literal(Shape::Token());
}

}  // namespace

Literal TakeValue(const Shape& shape, absl::Span<const void* const>& leaves) {
  if (shape.is_tuple()) {
    std::vector<Literal> elements;
    for (const Shape& element : shape.elements()) elements.push_back(TakeValue(element, leaves));
    return Literal::Tuple(std::move(elements));
  }
  const auto* bytes = static_cast<const char*>(leaves.front());
  leaves.remove_prefix(1);
  if (shape.byte_size() == 0) return Literal(shape);
  return {shape, std::string(bytes, shape.byte_size())};
}

absl::StatusOr<Literal> Feed(const Instruction& feed, absl::Span<const Literal> operands,
                             HostFeeds* feeds) {
  if (feeds == nullptr) return absl::FailedPreconditionError("the run has no feeds");
  return feed.opcode == Opcode::kInfeed ? Infeed(feed, *feeds) : Outfeed(operands[0], *feeds);
}

}  // namespace hlod::interpreter
