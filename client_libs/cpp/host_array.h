#ifndef HLOD_CLIENT_LIBS_CPP_HOST_ARRAY_H_
#define HLOD_CLIENT_LIBS_CPP_HOST_ARRAY_H_

#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "compiler/hlo/literal.h"
#include "compiler/hlo/shape.h"

namespace hlod::client {

// An array or a token in this process, aligned as programs need it. Copies share the elements.
class HostArray {
 public:
  // The elements are undefined until they are written.
  static absl::StatusOr<HostArray> Allocate(Shape shape);

  // `elements` points to shape.byte_size() bytes in row-major order.
  static absl::StatusOr<HostArray> CopyOf(Shape shape, const void* elements);
  static absl::StatusOr<HostArray> CopyOf(const Literal& value);

  // Like CopyOf, but may refer to `elements`, which must then outlive it. No run changes them.
  static absl::StatusOr<HostArray> Borrow(Shape shape, const void* elements);

  // Refers to `elements`, which are aligned for their type, and holds `keep` for as long. No run
  // changes them. A pred must be 0 or 1.
  static HostArray View(Shape shape, void* elements, std::shared_ptr<void> keep);

  // Of all arrays that this process has allocated: now, and the most at any time.
  static int64_t BytesInUse();
  static int64_t PeakBytesInUse();

  const Shape& shape() const { return shape_; }
  char* data() const { return data_; }
  std::string_view bytes() const { return {data_, static_cast<size_t>(shape_.byte_size())}; }
  Literal ToLiteral() const;

 private:
  friend class LocalExecutable;

  HostArray() = default;
  HostArray(Shape shape, char* data, std::shared_ptr<void> owner)
      : shape_(std::move(shape)), data_(data), owner_(std::move(owner)) {}

  bool IsOnlyOwner() const;

  Shape shape_;
  char* data_ = nullptr;
  std::shared_ptr<void> owner_;  // Null if the elements are borrowed.
  bool is_view_ = false;
};

}  // namespace hlod::client

#endif  // HLOD_CLIENT_LIBS_CPP_HOST_ARRAY_H_
