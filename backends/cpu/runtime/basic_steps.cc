#include "backends/cpu/runtime/basic_steps.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <utility>

#include "absl/container/fixed_array.h"
#include "backends/cpu/runtime/grain_tuner.h"
#include "compiler/base/status_macros.h"

namespace hlod::cpu {
namespace {

uint64_t NewExecution() {
  static std::atomic<uint64_t> count = 0;
  return ++count;
}

absl::Status RunTimed(const Step& step, const Frame& frame, StepProfile& profile) {
  const auto start = std::chrono::steady_clock::now();
  absl::Status status = step.Run(frame);
  const std::chrono::nanoseconds elapsed = std::chrono::steady_clock::now() - start;
  // Tiles run side by side, so each counts with its share of the threads.
  const int64_t threads = std::min<int64_t>(frame.tiles.count, ThreadPool::Shared().threads());
  std::atomic_ref(profile.nanoseconds) += elapsed.count() / threads;
  if (frame.tile == 0) ++std::atomic_ref(profile.calls);
  return status;
}

}  // namespace

absl::Status Sequence::Run(const Frame& frame) const {
  for (const auto& [step, profile_entry] : steps_) {
    HLOD_RETURN_IF_ERROR(CheckCancelled(frame.cancel));
    const bool timed = frame.profile != nullptr && profile_entry >= 0;
    HLOD_RETURN_IF_ERROR(timed ? RunTimed(*step, frame, frame.profile[profile_entry])
                               : step->Run(frame));
  }
  return CheckCancelled(frame.cancel);
}

LoadedStep LoadKernelCall(const wire::KernelCall& call, StepContext context) {
  const KernelFunction kernel = context.KernelAt(call.entry());
  return StepFrom([kernel, pointers = std::move(context.pointers), tasks = call.tasks(),
                   cycles = call.cycles()](const Frame& frame) {
    absl::FixedArray<char*, 32> addresses(pointers.size());
    for (size_t i = 0; i < pointers.size(); ++i) addresses[i] = frame.Resolve(pointers[i]);
    if (frame.tiles.count > 1 || tasks == 1) {
      kernel(addresses.data(), frame.tile, frame.tile + 1);
    } else {
      frame.ParallelRanges(
          tasks, cycles, [&](int64_t begin, int64_t end) { kernel(addresses.data(), begin, end); });
    }
    return absl::OkStatus();
  });
}

LoadedStep LoadCopy(const wire::Copy& copy, const StepContext& context) {
  return StepFrom([source = context.pointers[0], target = context.pointers[1], rows = copy.rows(),
                   row_bytes = copy.row_bytes(),
                   stride = copy.target_stride()](const Frame& frame) {
    const char* from = frame.Resolve(source);
    char* to = frame.Resolve(target);
    const double cycles = static_cast<double>(rows * row_bytes) / 16;
    frame.ParallelRanges(rows > 1 ? rows : row_bytes, cycles, [&](int64_t begin, int64_t end) {
      if (rows == 1) {
        std::memcpy(to + begin, from + begin, end - begin);
        return;
      }
      for (int64_t row = begin; row < end; ++row)
        std::memcpy(to + row * stride, from + row * row_bytes, row_bytes);
    });
    return absl::OkStatus();
  });
}

LoadedStep LoadFeed(const wire::Feed& feed, bool inwards, const StepContext& context) {
  std::vector<Shape> shapes;
  for (const auto& array : feed.arrays())
    shapes.emplace_back(static_cast<ElementType>(array.type()), array.sizes());
  return StepFrom(
      [shapes = std::move(shapes), inwards, pointers = context.pointers](const Frame& frame) {
        if (frame.feeds == nullptr)
          return absl::FailedPreconditionError("the run has no infeed or outfeed");
        std::vector<void*> buffers(shapes.size());
        for (size_t i = 0; i < shapes.size(); ++i)
          buffers[i] = frame.Resolve(pointers[inwards ? i + 1 : i]);
        return inwards ? frame.feeds->Infeed(shapes, buffers)
                       : frame.feeds->Outfeed(shapes, {buffers.data(), buffers.size()});
      });
}

LoadedStep LoadCountDraws(const StepContext& context) {
  return StepFrom([target = context.pointers[0]](const Frame& frame) {
    std::memcpy(frame.Resolve(target), frame.draws, sizeof(*frame.draws));
    ++*frame.draws;
    return absl::OkStatus();
  });
}

LoadedStep LoadLoop(const Sequence& condition, const Sequence& body, const StepContext& context) {
  return StepFrom([&condition, &body, goes_on = context.pointers[0],
                   tuner = std::make_unique<GrainTuner>()](Frame frame) {
    frame.looping = NewExecution();
    while (true) {
      const GrainTuner::Trip trip = tuner->Next();
      const auto start = trip.trial < 0 ? std::chrono::steady_clock::time_point()
                                        : std::chrono::steady_clock::now();
      frame.grain = trip.grain;
      HLOD_RETURN_IF_ERROR(condition.Run(frame));
      if (*frame.Resolve(goes_on) == 0) return absl::OkStatus();
      HLOD_RETURN_IF_ERROR(body.Run(frame));
      if (trip.trial >= 0)
        tuner->Report(trip.trial, (std::chrono::steady_clock::now() - start).count());
    }
  });
}

LoadedStep LoadBranch(bool on_pred, std::vector<const Sequence*> branches,
                      const StepContext& context) {
  return StepFrom([on_pred, branches = std::move(branches),
                   selector = context.pointers[0]](const Frame& frame) {
    const char* address = frame.Resolve(selector);
    uint32_t index = *address == 0 ? 1 : 0;
    if (!on_pred) std::memcpy(&index, address, sizeof(index));
    return branches[std::min<size_t>(index, branches.size() - 1)]->Run(frame);
  });
}

// The steps inside a tile can fail only by being cancelled, which the enclosing sequence notices.
LoadedStep LoadTiles(const wire::Tiles& tiles, const Sequence& body, int64_t tile_bytes) {
  return StepFrom([&body, tiling = Tiling{tiles.count(), tiles.parts(), tiles.parts_per_tile()},
                   cycles = tiles.cycles(), tile_bytes](const Frame& frame) {
    const uint64_t execution = NewExecution();
    auto run_tile = [&](int64_t tile, int thread) {
      Frame inner = frame;
      inner.pool = nullptr;
      inner.tile = tile;
      inner.thread = thread;
      inner.tiles = tiling;
      inner.tiling = execution;
      inner.tile_memory += thread * tile_bytes;
      body.Run(inner).IgnoreError();
    };
    if (cycles >= 2 * frame.grain) {
      frame.pool->ParallelFor(tiling.count, run_tile);
    } else {
      for (int64_t tile = 0; tile < tiling.count; ++tile) run_tile(tile, 0);
    }
    return absl::OkStatus();
  });
}

}  // namespace hlod::cpu
