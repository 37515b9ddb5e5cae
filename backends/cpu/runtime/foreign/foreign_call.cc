#include "backends/cpu/runtime/foreign/foreign_call.h"

#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/fixed_array.h"
#include "absl/strings/str_cat.h"
#include "backends/program/runtime/ffi_attributes.h"

namespace hlod::cpu {
namespace {

absl::StatusOr<ForeignHandlers> (*resolver)(std::string_view name) = nullptr;

// A dictionary in the FFI's form. It points into `attributes`.
class DictionaryView {
 public:
  explicit DictionaryView(const FfiAttribute& attributes) {
    for (const FfiAttribute& entry : attributes.entries) {
      kinds_.push_back(static_cast<int32_t>(entry.kind));
      names_.push_back(&texts_.emplace_back(entry.name.data(), entry.name.size()));
      values_.push_back(ViewOf(entry));
    }
    dictionary_ = {.size = std::ssize(kinds_),
                   .kinds = kinds_.data(),
                   .names = names_.data(),
                   .values = values_.data()};
  }

  const ffi::Dictionary& dictionary() const { return dictionary_; }

 private:
  const void* ViewOf(const FfiAttribute& entry) {
    const Shape& shape = entry.numbers.shape();
    const auto type = static_cast<int32_t>(shape.type());
    switch (entry.kind) {
      case FfiAttribute::Kind::kArray:
        return &arrays_.emplace_back(type, shape.element_count(), entry.numbers.bytes().data());
      case FfiAttribute::Kind::kScalar:
        return &scalars_.emplace_back(type, entry.numbers.bytes().data());
      case FfiAttribute::Kind::kString:
        return &texts_.emplace_back(entry.text.data(), entry.text.size());
      default:
        return &nested_.emplace_back(std::make_unique<DictionaryView>(entry))->dictionary();
    }
  }

  std::vector<int32_t> kinds_;
  std::vector<const ffi::Text*> names_;
  std::vector<const void*> values_;
  std::deque<ffi::Text> texts_;
  std::deque<ffi::Scalar> scalars_;
  std::deque<ffi::Array> arrays_;
  std::vector<std::unique_ptr<DictionaryView>> nested_;
  ffi::Dictionary dictionary_;
};

class ForeignCall {
 public:
  ForeignCall(const wire::LibraryCall& call, FfiAttribute attributes, ForeignHandlers handlers,
              Pointers pointers)
      : attributes_(std::move(attributes)),
        view_(attributes_),
        handlers_(handlers),
        pointers_(std::move(pointers)),
        operand_count_(call.operands_size()),
        kinds_(pointers_.size(), ffi::Buffers::kBufferKind) {
    for (const auto* arrays : {&call.operands(), &call.results()}) {
      for (const wire::Array& array : *arrays) shapes_.push_back(ShapeOf(array));
    }
  }

  // The state that this sets is never destroyed, since only XLA is told how.
  absl::Status Instantiate() { return Call(ffi::kInstantiate, instance_, nullptr); }

  absl::Status Run(const Frame& frame) const {
    ffi::Context context = instance_;
    context.run = reinterpret_cast<int64_t>(frame.draws);  // No other run under way has it.
    HLOD_RETURN_IF_ERROR(Call(ffi::kPrepare, context, &frame));
    HLOD_RETURN_IF_ERROR(Call(ffi::kInitialize, context, &frame));
    return Call(ffi::kExecute, context, &frame);
  }

 private:
  // Without a frame, the buffers have their shapes and no memory.
  absl::Status Call(ffi::Stage stage, ffi::Context& context, const Frame* frame) const {
    if (handlers_[stage] == nullptr) return absl::OkStatus();
    absl::FixedArray<ffi::Buffer, 8> buffers(shapes_.size());
    absl::FixedArray<const ffi::Buffer*, 8> addresses(shapes_.size());
    for (size_t i = 0; i < shapes_.size(); ++i) {
      buffers[i] = {.type = static_cast<int32_t>(shapes_[i].type()),
                    .data = frame != nullptr ? frame->Resolve(pointers_[i]) : nullptr,
                    .rank = shapes_[i].rank(),
                    .sizes = shapes_[i].dims().data()};
      addresses[i] = &buffers[i];
    }
    ffi::CallFrame call = {
        .api = ffi::TheApi(),
        .context = &context,
        .stage = stage,
        .operands = {.size = operand_count_, .kinds = kinds_.data(), .buffers = addresses.data()},
        .results = {.size = std::ssize(shapes_) - operand_count_,
                    .kinds = kinds_.data(),
                    .buffers = addresses.data() + operand_count_},
        .attributes = view_.dictionary()};
    HLOD_RETURN_IF_ERROR(ffi::StatusOf(handlers_[stage](&call)));
    const std::unique_ptr<Event> future(call.future);
    return future != nullptr ? future->Await() : absl::OkStatus();
  }

  const FfiAttribute attributes_;
  const DictionaryView view_;
  const ForeignHandlers handlers_;
  const Pointers pointers_;
  const int64_t operand_count_;
  const std::vector<int32_t> kinds_;
  std::vector<Shape> shapes_;
  ffi::Context instance_;
};

}  // namespace

void SetForeignResolver(absl::StatusOr<ForeignHandlers> (*resolve)(std::string_view name)) {
  resolver = resolve;
}

LoadedStep LoadForeignCall(const wire::LibraryCall& call, const CallContext& context) {
  const std::string what = absl::StrCat("the custom call ", call.routine());
  if (resolver == nullptr) {
    return absl::UnimplementedError(what +
                                    " is a foreign function, which runs only in a JAX program that "
                                    "registered it, with HLOD=1 or HLOD_EXECUTE=local");
  }
  HLOD_ASSIGN_OR_RETURN(const ForeignHandlers handlers, resolver(call.routine()));
  absl::StatusOr<FfiAttribute> attributes = ParseFfiAttributes(call.attributes());
  if (!attributes.ok())
    return absl::InvalidArgumentError(absl::StrCat(what, " ", attributes.status().message()));
  auto loaded =
      std::make_shared<ForeignCall>(call, *std::move(attributes), handlers, context.pointers);
  HLOD_RETURN_IF_ERROR(loaded->Instantiate());
  return Step{.run = [loaded](const Frame& frame) { return loaded->Run(frame); },
              .kind = "foreign"};
}

}  // namespace hlod::cpu
