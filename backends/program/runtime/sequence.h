// The steps of a loaded program, for any backend. A backend's `Frame` is the state of one run:
//
//   const CancelFlag* cancel;
//   StepProfile* profile;  // Null unless the run is profiled.
//   HostFeeds* feeds;
//   char* Resolve(const Pointer&);
//
//   // Runs steps in order, so many times over. On a device, they need only be queued.
//   absl::Status RunStraight(absl::Span<const StepFunction<Frame>> steps, int64_t times);
//
//   // Runs one step to its end, and adds its time to the entry.
//   absl::Status RunTimed(const StepFunction<Frame>& step, StepProfile& entry);
//
// control_flow.h asks for some more.

#ifndef HLOD_BACKENDS_PROGRAM_RUNTIME_SEQUENCE_H_
#define HLOD_BACKENDS_PROGRAM_RUNTIME_SEQUENCE_H_

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "backends/executable.h"
#include "compiler/base/status_macros.h"

namespace hlod {

// Several runs may call one at once.
template <typename Frame>
using StepFunction = std::function<absl::Status(Frame&)>;

template <typename Frame>
struct ProgramStep {
  StepFunction<Frame> run;
  int64_t workspace_bytes = 0;  // The most that one call needs, on all threads together.
  const char* kind = nullptr;   // Its name in a profile, unless other steps account for its time.
  bool is_straight = true;      // See StepSequence::Add.
};

template <typename Frame>
class StepSequence {
 public:
  static constexpr int64_t kNoProfileEntry = -1;

  // A straight step neither waits for the device nor depends on the host, so a backend may record a
  // stretch of them and play it back.
  void Add(StepFunction<Frame> step, bool is_straight, int64_t profile_entry) {
    if (parts_.empty() || parts_.back().is_straight != is_straight) parts_.push_back({is_straight});
    parts_.back().steps.push_back(std::move(step));
    parts_.back().profile_entries.push_back(profile_entry);
  }

  absl::Status Run(Frame& frame, int64_t times = 1) const {
    if (parts_.size() == 1 && parts_[0].is_straight && frame.profile == nullptr)
      return frame.RunStraight(parts_[0].steps, times);
    for (; times > 0; --times) {
      for (const Part& part : parts_) HLOD_RETURN_IF_ERROR(RunPart(part, frame));
      HLOD_RETURN_IF_ERROR(CheckCancelled(frame.cancel));
    }
    return absl::OkStatus();
  }

 private:
  struct Part {
    bool is_straight;
    std::vector<StepFunction<Frame>> steps;
    std::vector<int64_t> profile_entries;
  };

  static absl::Status RunPart(const Part& part, Frame& frame) {
    if (part.is_straight && frame.profile == nullptr) return frame.RunStraight(part.steps, 1);
    for (size_t i = 0; i < part.steps.size(); ++i) {
      HLOD_RETURN_IF_ERROR(CheckCancelled(frame.cancel));
      const int64_t entry = part.profile_entries[i];
      HLOD_RETURN_IF_ERROR(frame.profile != nullptr && entry != kNoProfileEntry
                               ? frame.RunTimed(part.steps[i], frame.profile[entry])
                               : part.steps[i](frame));
    }
    return CheckCancelled(frame.cancel);
  }

  std::vector<Part> parts_;
};

}  // namespace hlod

#endif  // HLOD_BACKENDS_PROGRAM_RUNTIME_SEQUENCE_H_
