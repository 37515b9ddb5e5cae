#include "backends/cpu/runtime/lapack/batch.h"

#include <cstring>
#include <new>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace hlod::cpu::lapack {
namespace {

using enum ElementType;

constexpr ElementType kTypes[] = {kF32, kF64, kC64, kC128};

// LAPACK counts a matrix's elements, and a few times as much workspace, in 32 bits.
constexpr int64_t kMaxElements = INT32_MAX / 8;

// A batch of fewer members than threads shares out each member's work instead, from this size on.
constexpr double kMinCyclesOfSharedMember = 200'000;

Dims LayoutOf(const wire::Array& array) {
  if (!array.minor_to_major().empty())
    return {array.minor_to_major().begin(), array.minor_to_major().end()};
  const Dims order = Sequence(array.sizes_size());
  return {order.rbegin(), order.rend()};
}

}  // namespace

Call::Call(const wire::LibraryCall& call, ElementType type, Isa isa)
    : call_(call), type_(type), isa_(isa) {
  absl::StatusOr<FfiAttribute> parsed = ParseFfiAttributes(call.attributes());
  status_ = parsed.status();
  if (parsed.ok()) attributes_ = *std::move(parsed);
}

void Call::Require(bool holds, std::string_view rule) {
  if (!holds) status_.Update(absl::InvalidArgumentError(rule));
}

char Call::Letter(std::string_view name, std::string_view choices) {
  const auto letter = static_cast<char>(attributes_.IntegerNamed(name).value_or(0));
  const bool is_known = absl::StrContains(choices, letter);
  Require(is_known,
          absl::StrCat("needs the attribute ", name, ", as the code of a letter of ", choices));
  return is_known ? letter : choices[0];
}

int Call::Integer(std::string_view name) {
  const std::optional<int64_t> value = attributes_.IntegerNamed(name);
  Require(value.has_value(), absl::StrCat("needs the attribute ", name));
  return static_cast<int>(value.value_or(0));
}

bool Call::IsUnused(int result) const { return status_.ok() && call_.results(result).is_unused(); }

bool Call::Bind(char letter, int64_t size) {
  if (size > kMaxElements) return false;
  if (letter == 'k') return size == std::min(Size('m'), Size('n'));
  if (letter == 'p') return size == std::max(Size('n') - 1, 0);
  if (!std::exchange(is_bound_[letter - 'a'], true)) sizes_[letter - 'a'] = static_cast<int>(size);
  return size == Size(letter);
}

bool Call::Matches(std::string_view pattern, const wire::Array& array) {
  const ElementType real = RealTypeOf(type_);
  const ElementType types[] = {type_, real, real == kF32 ? kC64 : kC128, kS32};
  const std::string_view letters = pattern.substr(2);
  const Shape shape = ShapeOf(array);
  const int64_t batch_rank = std::ssize(batch_sizes_);
  if (shape.type() != types[std::string_view("TRCi").find(pattern[0])] ||
      shape.rank() != batch_rank + std::ssize(letters) ||
      DimSpan(shape.dims()).first(batch_rank) != batch_sizes_) {
    return false;
  }
  const Dims batch_order = Sequence(batch_rank);
  const Dims layout = Join(Sequence(std::ssize(letters), batch_rank),
                           Dims(batch_order.rbegin(), batch_order.rend()));
  if (LayoutOf(array) != layout) return false;
  for (int64_t i = 0; i < std::ssize(letters); ++i) {
    if (!Bind(letters[i], shape.dim(batch_rank + i))) return false;
  }
  return true;
}

void Call::Expect(Signature signature) {
  signature_ = std::move(signature);
  const std::vector<std::string_view> operands = absl::StrSplit(signature_.operands, ' ');
  const std::vector<std::string_view> results = absl::StrSplit(signature_.results, ' ');
  if (!call_.operands().empty()) {
    const auto& sizes = call_.operands(0).sizes();
    const int64_t batch_rank = std::max<int64_t>(sizes.size() - (std::ssize(operands[0]) - 2), 0);
    batch_sizes_.assign(sizes.begin(), sizes.begin() + batch_rank);
  }
  auto matches = [&](std::string_view pattern, const wire::Array& array) {
    return Matches(pattern, array);
  };
  Require(
      std::ranges::equal(operands, call_.operands(), matches) &&
          std::ranges::equal(results, call_.results(), matches),
      absl::StrCat("takes batches of (", signature_.operands, ") and gives (", signature_.results,
                   "), with column-major matrices, where T is ", NameOf(type_)));
  for (const auto* arrays : {&call_.operands(), &call_.results()}) {
    for (const wire::Array& array : *arrays) {
      if (!status_.ok() ||
          Product(DimSpan(array.sizes()).subspan(batch_sizes_.size())) <= kMaxElements)
        continue;
      status_ = absl::ResourceExhaustedError(
          absl::StrCat("takes matrices of up to ", kMaxElements, " elements"));
    }
  }
  for (const wire::LibraryCall::Alias& alias : call_.aliases()) {
    Require(
        alias.result() < std::ssize(signature_.in_place) &&
            signature_.in_place[alias.result()] - '0' == alias.operand(),
        absl::StrCat("cannot write result ", alias.result(), " over operand ", alias.operand()));
  }
  if (!status_.ok()) sizes_ = {};
}

char* Member::ScratchBytes(int64_t bytes) {
  if (scratch_taken_ == scratch_.size()) scratch_.emplace_back();
  std::vector<std::complex<double>>& memory = scratch_[scratch_taken_++];
  memory.resize(std::max(memory.size(), bytes / sizeof(memory[0]) + 1));
  return reinterpret_cast<char*>(memory.data());
}

// An f32 may have rounded the size down.
int Member::SizeFromQuery(double size) {
  return static_cast<int>(std::clamp<double>(size * (1 + 0x1p-22) + 1, 1, INT32_MAX));
}

class BatchStep {
 public:
  BatchStep(const wire::LibraryCall& call, const Call& read, Plan plan, Pointers pointers)
      : plan_(std::move(plan)),
        pointers_(std::move(pointers)),
        first_result_(call.operands_size()),
        in_place_(read.signature().in_place),
        batch_(read.batch()) {
    for (const auto* arrays : {&call.operands(), &call.results()}) {
      for (const wire::Array& array : *arrays)
        member_bytes_.push_back(ShapeOf(array).byte_size() / std::max<int64_t>(batch_, 1));
    }
  }

  absl::Status Run(const Frame& frame) const {
    std::atomic<bool> is_out_of_memory = false;
    auto run_members = [&](int64_t begin, int64_t end) {
      try {
        RunMembers(frame, begin, end);
      } catch (const std::bad_alloc&) {
        is_out_of_memory = true;
      }
    };
    const int64_t groups = CeilDiv(batch_, plan_.group);
    if (batch_ < frame.threads() && plan_.cycles >= kMinCyclesOfSharedMember) {
      const ScopedPool pool(frame.pool);
      run_members(0, groups);
    } else {
      frame.ParallelRanges(groups, plan_.cycles * static_cast<double>(batch_), run_members);
    }
    return is_out_of_memory ? absl::ResourceExhaustedError("a decomposition ran out of memory")
                            : absl::OkStatus();
  }

 private:
  void RunMembers(const Frame& frame, int64_t begin, int64_t end) const {
    Member member;
    member.first_result_ = first_result_;
    member.cancel_ = frame.cancel;
    for (int64_t group = begin; group < end && !member.IsCancelled(); ++group) {
      const int64_t number = group * plan_.group;
      member.count_ = static_cast<int>(std::min<int64_t>(plan_.group, batch_ - number));
      for (size_t i = 0; i < pointers_.size(); ++i)
        member.arrays_[i] = frame.Resolve(pointers_[i]) + number * member_bytes_[i];
      StartResults(member);
      member.scratch_taken_ = 0;
      if (member_bytes_[0] > 0) plan_.run(member);
    }
  }

  // LAPACK leaves some results unwritten, and their memory may have been another client's.
  void StartResults(const Member& member) const {
    for (int i = 0; first_result_ + i < std::ssize(pointers_); ++i) {
      char* result = member.result<char>(i);
      const int64_t bytes = member_bytes_[first_result_ + i] * member.count();
      if (i >= std::ssize(in_place_)) {
        std::fill_n(result, bytes, 0);
      } else if (const char* operand = member.operand<char>(in_place_[i] - '0');
                 operand != result) {
        std::copy_n(operand, bytes, result);
      }
    }
  }

  Plan plan_;
  Pointers pointers_;
  int first_result_;
  std::string_view in_place_;
  int64_t batch_;
  Dims member_bytes_;
};

namespace {

// `choose` gives the position of a call's type in kTypes.
void AddRoutine(std::string_view name, const std::array<Planner, 4>& planners,
                const std::function<size_t(const wire::LibraryCall&)>& choose, CpuRoutines& table) {
  auto check = [=](const wire::LibraryCall& call) {
    Call read(call, kTypes[choose(call)]);
    planners[choose(call)](read);
    return read.status();
  };
  auto load = [=](const wire::LibraryCall& call, const CallContext& context) -> LoadedStep {
    Call read(call, kTypes[choose(call)], context.isa);
    Plan plan = planners[choose(call)](read);
    HLOD_RETURN_IF_ERROR(read.status());
    if (plan.needs_library) HLOD_RETURN_IF_ERROR(LoadOpenBlas());
    return StepOf(BatchStep(call, read, std::move(plan), context.pointers));
  };
  table.Add({name, load, check});
}

}  // namespace

void AddRoutines(std::string_view real_name, std::string_view complex_name,
                 const std::array<Planner, 4>& planners, CpuRoutines& table) {
  for (size_t type = 0; type < std::size(kTypes); ++type) {
    const std::string_view name =
        IsComplex(kTypes[type]) && !complex_name.empty() ? complex_name : real_name;
    AddRoutine(
        absl::StrCat("lapack_", std::string_view("sdcz").substr(type, 1), name, "_ffi"), planners,
        [type](const wire::LibraryCall&) { return type; }, table);
  }
}

void AddUntypedRoutine(std::string_view name, const std::array<Planner, 4>& planners,
                       CpuRoutines& table) {
  auto choose = [](const wire::LibraryCall& call) -> size_t {
    if (call.operands().empty()) return 0;
    return (std::ranges::find(kTypes, ShapeOf(call.operands(0)).type()) - kTypes) %
           std::size(kTypes);
  };
  AddRoutine(name, planners, choose, table);
}

}  // namespace hlod::cpu::lapack
