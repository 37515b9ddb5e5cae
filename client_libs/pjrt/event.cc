// PJRT's errors and events.

#include "client_libs/pjrt/event.h"

#include <utility>

#include "absl/base/no_destructor.h"
#include "client_libs/pjrt/function_table.h"

namespace hlod::pjrt {

struct EventHandle {
  std::shared_ptr<Event> completion;
};

namespace {

struct OnReadyArguments {
  Header header;
  EventHandle* event;
  void (*callback)(Error*, void* context);
  void* context;
};

Error* OnReady(OnReadyArguments* arguments) {
  if (arguments->event->completion == nullptr) {
    arguments->callback(nullptr, arguments->context);
    return nullptr;
  }
  arguments->event->completion->Notify([call = *arguments](const absl::Status& status) {
    call.callback(ErrorOf(status), call.context);
  });
  return nullptr;
}

Error* Await(Subject<EventHandle>* event) {
  const std::shared_ptr<Event>& completion = event->object->completion;
  return completion == nullptr ? nullptr : ErrorOf(completion->Await());
}

Error* DestroyEvent(Subject<EventHandle>* event) {
  return event->object == HandleOf(nullptr) ? nullptr : Destroy(event);
}

bool IsReady(const EventHandle& event) { return !event.completion || event.completion->IsSet(); }
Text MessageOf(const Error& error) { return ListOf(error.status.message()); }
int32_t CodeOf(const Error& error) { return error.status.raw_code(); }

}  // namespace

std::shared_ptr<Event> Failure(const absl::Status& error) {
  auto completion = std::make_shared<Event>();
  completion->Set(error);
  return completion;
}

EventHandle* HandleOf(std::shared_ptr<Event> completion) {
  static absl::NoDestructor<EventHandle> past;
  return completion == nullptr ? past.get() : new EventHandle{std::move(completion)};
}

void AddEventFunctions(FunctionTable& table) {
  table.Set("Error_Destroy", Destroy<Error>);
  table.Set("Error_Message", Get<Error, MessageOf>);
  table.Set("Error_GetCode", Get<Error, CodeOf>);
  table.Set("Event_Destroy", DestroyEvent);
  table.Set("Event_IsReady", Get<EventHandle, IsReady>);
  table.Set("Event_Error", Await);
  table.Set("Event_Await", Await);
  table.Set("Event_OnReady", OnReady);
}

}  // namespace hlod::pjrt
