#include "backends/cpu/runtime/step_loader.h"

#include <cstring>
#include <utility>

#include "absl/container/fixed_array.h"
#include "backends/cpu/runtime/foreign/foreign_call.h"

namespace hlod::cpu {

KernelFunction CpuStepLoader::KernelNumbered(int32_t number) const {
  return reinterpret_cast<KernelFunction>(
      const_cast<char*>(code_ + program_.kernels(number).offset()));
}

StepFunction CpuStepLoader::LoadLaunch(const wire::Launch& launch, Pointers pointers) {
  const wire::Kernel& described = program_.kernels(launch.kernel());
  return [kernel = KernelNumbered(launch.kernel()), pointers = std::move(pointers),
          tasks = described.tasks(), cycles = described.cycles()](const Frame& frame) {
    absl::FixedArray<char*, 32> addresses(pointers.size());
    for (size_t i = 0; i < pointers.size(); ++i) addresses[i] = frame.Resolve(pointers[i]);
    if (frame.tiles.count > 1 || tasks == 1) {
      kernel(addresses.data(), frame.tile, frame.tile + 1);
    } else {
      frame.ParallelRanges(
          tasks, cycles, [&](int64_t begin, int64_t end) { kernel(addresses.data(), begin, end); });
    }
    return absl::OkStatus();
  };
}

StepFunction CpuStepLoader::LoadCopy(const wire::Copy& copy, Pointer from, Pointer to) {
  constexpr double kBytesPerCycle = 16;
  constexpr int64_t kMaxSmallBytes = 4096;
  // Loops and branches over small arrays have dozens of these in each iteration.
  if (copy.rows() == 1 && copy.row_bytes() <= kMaxSmallBytes) {
    return [from, to, bytes = copy.row_bytes()](const Frame& frame) {
      std::memcpy(frame.Resolve(to), frame.Resolve(from), bytes);
      return absl::OkStatus();
    };
  }
  return [from, to, rows = copy.rows(), row_bytes = copy.row_bytes(),
          stride = copy.target_stride()](const Frame& frame) {
    const char* source = frame.Resolve(from);
    char* target = frame.Resolve(to);
    const double cycles = static_cast<double>(rows * row_bytes) / kBytesPerCycle;
    frame.ParallelRanges(rows > 1 ? rows : row_bytes, cycles, [&](int64_t begin, int64_t end) {
      if (rows == 1) {
        std::memcpy(target + begin, source + begin, end - begin);
        return;
      }
      for (int64_t row = begin; row < end; ++row)
        std::memcpy(target + row * stride, source + row * row_bytes, row_bytes);
    });
    return absl::OkStatus();
  };
}

LoadedStep CpuStepLoader::LoadLibraryCall(const wire::LibraryCall& call, Pointers pointers) {
  context_.pointers = std::move(pointers);
  if (call.is_foreign()) return LoadForeignCall(call, context_);
  context_.kept_slots = context_.kept->SlotsOf(call);
  context_.kernels.clear();
  for (const int32_t number : call.kernels()) context_.kernels.push_back(KernelNumbered(number));
  return Routines().Load(call, context_);
}

// The steps inside a tile can fail only by being cancelled, which the enclosing sequence notices.
LoadedStep CpuStepLoader::LoadTiles(const wire::Tiles& tiles,
                                    const StepSequence<const Frame>& body) {
  return Step{[&body, tiling = Tiling{tiles.count(), tiles.parts(), tiles.parts_per_tile()},
               cycles = tiles.cycles(), tile_bytes = program_.tile_bytes()](const Frame& frame) {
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
  }};
}

}  // namespace hlod::cpu
