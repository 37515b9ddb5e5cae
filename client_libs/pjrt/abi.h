// The parts of PJRT's C interface that every group of its functions shares. Only the layouts are
// PJRT's: a function takes one pointer to its arguments, which start with a Header and may go on
// past the fields that we declare.

#ifndef HLOD_CLIENT_LIBS_PJRT_ABI_H_
#define HLOD_CLIENT_LIBS_PJRT_ABI_H_

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/types/span.h"

namespace hlod::pjrt {

struct Header {
  size_t size = 0;
  void* extension = nullptr;
};

template <typename T>
struct List {
  absl::Span<const T> span() const { return {data, size}; }

  const T* data;
  size_t size;
};

using Text = List<char>;

template <typename Container>
auto ListOf(const Container& items) {
  return List<typename Container::value_type>{std::data(items), std::size(items)};
}

inline std::string_view ViewOf(Text text) { return {text.data, text.size}; }

struct NamedValue {
  enum class Kind : int32_t { kText, kInteger, kIntegers, kFloat };

  Header header = {sizeof(NamedValue)};
  Text name;
  Kind kind;
  union {
    const char* text;
    int64_t integer;
    const int64_t* integers;
    float real;
  };
  size_t count;
};

struct NamedValues {
  size_t count = 0;
  const NamedValue* values = nullptr;
};

// A function returns null, or one of these for the caller to destroy.
struct Error {
  absl::Status status;
};

inline Error* ErrorOf(absl::Status status) {
  return status.ok() ? nullptr : new Error{std::move(status)};
}

// The arguments of the many functions that take one object, and give nothing or one value.
template <typename Object>
struct Subject {
  Header header;
  Object* object;
};

template <typename Object, typename Value>
struct Query {
  Header header;
  Object* object;
  Value value;
};

template <typename Object, auto get>
Error* Get(Query<Object, std::invoke_result_t<decltype(get), Object&>>* query) {
  query->value = get(*query->object);
  return nullptr;
}

template <typename Object>
Error* Destroy(Subject<Object>* subject) {
  delete subject->object;
  return nullptr;
}

// Adapts a function that returns a status.
template <typename Arguments, absl::Status (*function)(Arguments&)>
Error* Try(Arguments* arguments) {
  return ErrorOf(function(*arguments));
}

}  // namespace hlod::pjrt

#endif  // HLOD_CLIENT_LIBS_PJRT_ABI_H_
