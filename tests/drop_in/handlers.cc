// Foreign functions, written against the headers that come with jaxlib. test_foreign.py builds
// them.

#include <cstdint>
#include <memory>
#include <numeric>
#include <string_view>

#include "xla/ffi/api/ffi.h"

namespace {

namespace ffi = xla::ffi;

using Floats = ffi::Buffer<ffi::F32>;
using FloatsResult = ffi::ResultBuffer<ffi::F32>;

// In the order of memory.
ffi::Error RunningSum(Floats x, FloatsResult y) {
  if (x.dimensions().size() != 2) return ffi::Error::InvalidArgument("it takes a matrix");
  std::partial_sum(x.typed_data(), x.typed_data() + x.element_count(), y->typed_data());
  return ffi::Error::Success();
}

ffi::Error ReadAttributes(double number, std::string_view text, ffi::Span<const int32_t> list,
                          ffi::Dictionary more, FloatsResult y) {
  float* values = y->typed_data();
  values[0] = static_cast<float>(number);
  values[1] = text == "a\"\n\xc3\xa9" ? 1 : 0;
  values[2] = static_cast<float>(std::accumulate(list.begin(), list.end(), 0));
  values[3] = more.get<uint8_t>("byte").value();
  values[4] = more.get<bool>("flag").value() ? 1 : 0;
  return ffi::Error::Success();
}

struct Counter {
  static ffi::TypeId id;
  float calls = 0;
};
ffi::TypeId Counter::id = {};

ffi::ErrorOr<std::unique_ptr<Counter>> NewCounter() { return std::make_unique<Counter>(); }

ffi::Future CountLater(ffi::ThreadPool pool, Counter* counter, FloatsResult y) {
  ffi::Promise promise;
  ffi::Future future(promise);
  pool.Schedule([promise, counter, value = y->typed_data()]() mutable {
    *value = ++counter->calls;
    promise.SetAvailable();
  });
  return future;
}

}  // namespace

XLA_FFI_DEFINE_HANDLER_SYMBOL(running_sum, RunningSum,
                              ffi::Ffi::Bind().Arg<Floats>().Ret<Floats>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(read_attributes, ReadAttributes,
                              ffi::Ffi::Bind()
                                  .Attr<double>("number")
                                  .Attr<std::string_view>("text")
                                  .Attr<ffi::Span<const int32_t>>("list")
                                  .Attr<ffi::Dictionary>("more")
                                  .Ret<Floats>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(new_counter, NewCounter, ffi::Ffi::BindInstantiate());
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    count_later, CountLater,
    ffi::Ffi::Bind().Ctx<ffi::ThreadPool>().Ctx<ffi::State<Counter>>().Ret<Floats>());

extern "C" void* CounterId() { return &Counter::id; }

extern "C" const void* CounterInfo() {
  static const auto kInfo = ffi::MakeTypeInfo<Counter>();
  return &kInfo;
}
