#include "tests/harness/targets.h"

#include <algorithm>
#include <cstdint>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "backends/cpu/codegen/cpu_compiler.h"
#include "backends/cpu/runtime/cpu_executable.h"
#include "backends/cpu/runtime/isa.h"
#include "backends/cuda/codegen/cuda_compiler.h"
#include "backends/cuda/runtime/architecture.h"
#include "backends/interpreter/interpreter_backend.h"
#include "compiler/base/status_macros.h"
#include "tests/harness/eager_tunings.h"
#include "tests/harness/gpu.h"
#include "tests/harness/recorded_feeds.h"

namespace hlod {
namespace {

constexpr int64_t kMargin = 4 * kBufferAlignment;

// Aligned bytes between two margins, all filled with a pattern at first.
class GuardedBuffer {
 public:
  explicit GuardedBuffer(int64_t size) : storage_(size + 3 * kMargin, kPattern), size_(size) {
    offset_ = 2 * kMargin - reinterpret_cast<uintptr_t>(storage_.data()) % kMargin;
  }

  char* data() { return storage_.data() + offset_; }
  std::string_view bytes() const { return {storage_.data() + offset_, size_}; }

  bool MarginsAreIntact() const {
    auto intact = [](char byte) { return byte == kPattern; };
    return std::all_of(storage_.data(), bytes().data(), intact) &&
           std::all_of(bytes().data() + size_, storage_.data() + storage_.size(), intact);
  }

 private:
  static constexpr char kPattern = 0x5b;

  std::vector<char> storage_;
  size_t size_;
  size_t offset_;
};

// With the leaves that PadDynamicDimensions adds.
std::vector<Shape> ResultLeaves(const Module& module) {
  std::vector<Shape> leaves = module.entry()->root()->shape.Leaves();
  for (size_t i = 0, count = leaves.size(); i < count; ++i) {
    if (!leaves[i].is_static()) leaves.push_back(Shape(ElementType::kS32, {leaves[i].rank()}));
  }
  return leaves;
}

struct Loaded {
  CompiledProgram compiled;
  std::unique_ptr<Executable> executable;
};

// `sizes` are the bytes of the arguments, then of the results.
absl::StatusOr<Loaded> CompileFor(std::string_view target, Module module, Dims sizes,
                                  const RunSettings& settings) {
  const bool is_eager = absl::ConsumeSuffix(&target, kEagerSuffix);
  CompileOptions options = {.verify_passes = true, .on_change = settings.on_change};
  if (module.entry()->root()->origin < 0) module.NumberOrigins();
  Loaded loaded;
  if (target == kInterpreterTarget) {
    HLOD_ASSIGN_OR_RETURN(loaded.compiled, interpreter::Compile(std::move(module), options));
    HLOD_ASSIGN_OR_RETURN(loaded.executable, interpreter::Load(loaded.compiled.program));
  } else if (target.starts_with("cuda")) {
    HLOD_ASSIGN_OR_RETURN(cuda::Gpu * gpu, FirstGpuOf(target));
    options.architecture = cuda::ArchitectureFor(gpu->description().capability);
    HLOD_ASSIGN_OR_RETURN(
        loaded.compiled,
        cuda::Compile(std::move(module), options, is_eager ? kEagerGpuTuning : cuda::Tuning()));
    HLOD_ASSIGN_OR_RETURN(loaded.executable,
                          LoadMirrored(loaded.compiled.program, *gpu, std::move(sizes), kMargin));
  } else {
    options.architecture = target;
    HLOD_ASSIGN_OR_RETURN(
        loaded.compiled,
        cpu::Compile(std::move(module), options, is_eager ? kEagerCpuTuning : cpu::Tuning()));
    HLOD_ASSIGN_OR_RETURN(loaded.executable, cpu::Load(loaded.compiled.program));
  }
  return loaded;
}

}  // namespace

std::vector<std::string> CompiledTargets() {
  std::vector<std::string> names = NativeTargets();
  names.emplace_back("cuda-sim");
  for (size_t i = 0, count = names.size(); i < count; ++i)
    names.push_back(absl::StrCat(names[i], kEagerSuffix));
  return names;
}

std::vector<std::string> NativeTargets() {
  std::vector<std::string> names;
  for (const cpu::NamedIsa& named : cpu::kNamedIsas) {
    if (cpu::HostIsa().Includes(named.isa)) names.emplace_back(named.name);
  }
  return names;
}

absl::StatusOr<std::vector<Literal>> CompileAndRun(const Module& module, std::string_view target,
                                                   absl::Span<const Literal> arguments,
                                                   const RunSettings& settings) {
  const std::vector<Shape> shapes = ResultLeaves(module);
  Dims sizes;
  for (const Literal& argument : arguments) sizes.push_back(argument.shape().byte_size());
  for (const Shape& shape : shapes) sizes.push_back(shape.byte_size());
  HLOD_ASSIGN_OR_RETURN(const Loaded loaded, CompileFor(target, module.Clone(), sizes, settings));
  const auto& [compiled, executable] = loaded;
  std::vector<GuardedBuffer> buffers;
  buffers.reserve(arguments.size() + shapes.size());
  std::vector<const void*> inputs;
  for (const Literal& argument : arguments) {
    char* data = buffers.emplace_back(argument.shape().byte_size()).data();
    std::ranges::copy(argument.bytes(), data);
    inputs.push_back(data);
  }
  std::vector<void*> outputs;
  for (const Shape& shape : shapes)
    outputs.push_back(buffers.emplace_back(shape.byte_size()).data());

  std::vector<int64_t> first_leaves = {0};
  for (const Instruction* parameter : module.entry()->Parameters()) {
    first_leaves.push_back(first_leaves.back() + parameter->shape.leaf_count());
  }
  std::vector<bool> donated(arguments.size());
  for (const Donation& alias : settings.donate ? compiled.aliases : std::vector<Donation>()) {
    const int64_t argument = first_leaves[alias.parameter] + alias.parameter_leaf;
    donated[argument] = true;
    outputs[alias.result_leaf] = buffers[argument].data();
  }
  RecordedFeeds feeds(settings.infeed);
  HLOD_RETURN_IF_ERROR(executable->Run(inputs, outputs, {.feeds = &feeds}));

  if (!std::ranges::all_of(buffers, &GuardedBuffer::MarginsAreIntact)) {
    return absl::InternalError("the run wrote beside a buffer");
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (donated[i] || buffers[i].bytes() == arguments[i].bytes()) continue;
    return absl::InternalError(absl::StrCat("the run changed argument ", i));
  }
  std::vector<Literal> results;
  for (size_t i = 0; i < shapes.size(); ++i) results.push_back(LiteralAt(shapes[i], outputs[i]));
  std::ranges::copy(feeds.sent(), std::back_inserter(results));
  return results;
}

}  // namespace hlod
