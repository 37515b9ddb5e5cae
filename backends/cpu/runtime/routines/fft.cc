// A transform of several dimensions takes one pass for each. A pass moves a vector's worth of lines
// into lanes, transforms them together, and moves them back.

#include "backends/cpu/runtime/routines/fft.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "backends/cpu/runtime/pages.h"
#include "backends/cpu/runtime/routines/fourier.h"
#include "backends/cpu/runtime/routines/squares.h"
#include "backends/lru_cache.h"
#include "compiler/base/status_macros.h"

namespace hlod::cpu {
namespace {

constexpr int64_t kMaxLength = int64_t{1} << 27;

// A table can be far larger than its program, and take seconds to make. So it is made by the run
// that needs it, which can be cancelled and has reserved the memory, and no program holds on to it.
LruCache<const Pages>& KeptTables() {
  static absl::NoDestructor<LruCache<const Pages>> tables(int64_t{1} << 30);
  return *tables;
}

// Steps with the same owner share their tables.
uint64_t OwnerOfTables(bool use_cache) {
  static std::atomic<uint64_t> owners = 0;
  return use_cache ? 0 : ++owners;
}

template <typename T>
using Lanes = Vector<T, 32>;

// `V` is `T` itself or Lanes<T>.
template <typename T, typename V>
constexpr int64_t kLanesIn = std::is_same_v<T, V> ? 1 : 32 / sizeof(T);

// Along the middle axis of [outer, length, inner]. Only the last axis can be real.
template <typename T>
struct Pass {
  Pass(int64_t outer, int64_t length, int64_t inner, bool real, bool inverse, uint64_t owner)
      : outer(outer),
        length(length),
        inner(inner),
        real(real),
        inverse(inverse),
        fourier(real && length % 2 == 0 ? length / 2 : length),
        table_key(absl::StrCat(owner, " ", sizeof(T), " ", length, " ", fourier.length())) {}

  // A real signal of even length is transformed as a complex one of half that length.
  bool halved() const { return fourier.length() != length; }
  int64_t signal_numbers() const { return real ? length : 2 * length; }
  int64_t spectrum_numbers() const { return real ? length / 2 * 2 + 2 : 2 * length; }
  int64_t numbers_in() const { return inverse ? spectrum_numbers() : signal_numbers(); }
  int64_t numbers_out() const { return inverse ? signal_numbers() : spectrum_numbers(); }
  int64_t room() const { return fourier.room() + 2; }

  // The transform's table, followed by the roots that join its halves.
  int64_t table_bytes() const {
    return (fourier.table_size() + (halved() ? length / 2 + 1 : 0)) * kComplexBytes;
  }

  absl::StatusOr<std::shared_ptr<const Pages>> FindTable(const CancelFlag& cancel) const {
    if (auto kept = KeptTables().Find(table_key)) return kept;
    HLOD_ASSIGN_OR_RETURN(Pages pages, Pages::Allocate(table_bytes()));
    HLOD_ASSIGN_OR_RETURN(Pages spare, BorrowScratch(fourier.room() * kComplexBytes));
    auto* table = reinterpret_cast<Complex<T>*>(pages.data());
    fourier.FillTable(table, reinterpret_cast<Complex<T>*>(spare.data()), {cancel});
    if (halved()) FillRoots(table + fourier.table_size(), length / 2 + 1, length, {cancel});
    ReturnScratch(std::move(spare));
    HLOD_RETURN_IF_ERROR(CheckCancelled(&cancel));
    auto made = std::make_shared<const Pages>(std::move(pages));
    // Each is a mapping, of which a process can have only so many.
    KeptTables().Insert(table_key, made, std::max<int64_t>(made->size(), 128 << 10));
    return made;
  }

  // How many lines go through the transform together, and the memory that they take.
  static int64_t LanesFor(int64_t lines) { return lines > 2 ? kLanesIn<T, Lanes<T>> : 1; }
  int64_t BytesFor(int64_t lanes) const { return 2 * room() * lanes * kComplexBytes; }

  static constexpr int64_t kComplexBytes = sizeof(Complex<T>);

  int64_t outer;
  int64_t length;
  int64_t inner;
  bool real;
  bool inverse;
  Fourier<T> fourier;
  std::string table_key;
};

// Between `count` lines of `numbers` each, from line `first` of `array`, and the lanes of `lanes`.
// It moves each line's numbers from `done`, which is even, to `end`.
template <bool kStore, typename T, typename V>
HLOD_INLINE void Move(T* array, int64_t inner, int64_t numbers, int64_t first, int64_t count,
                      V* lanes, int64_t done, int64_t end) {
  constexpr int64_t kLanes = kLanesIn<T, V>;
  auto start = [&](int64_t line) {
    return array + line / inner * inner * numbers + line % inner * 2;
  };
  T* flat = reinterpret_cast<T*>(lanes);
  if constexpr (kLanes > 1) {
    T* at = start(first);
    if (count == kLanes && inner == 1) {
      for (; done + kLanes <= end; done += kLanes) {
        if constexpr (kStore) {
          TransposeSquare(flat + done * kLanes, kLanes, at + done, numbers);
        } else {
          TransposeSquare(at + done, numbers, flat + done * kLanes, kLanes);
        }
      }
    } else if (count == kLanes && first % inner + kLanes <= inner) {
      for (; done < end; done += 2) {
        auto& low = At<32>(at + done * inner);
        auto& high = At<32>(at + done * inner + kLanes);
        V& re = lanes[done];
        V& im = lanes[done + 1];
        if constexpr (kStore && kLanes == 8) {
          low.value = __builtin_shufflevector(re, im, 0, 8, 1, 9, 2, 10, 3, 11);
          high.value = __builtin_shufflevector(re, im, 4, 12, 5, 13, 6, 14, 7, 15);
        } else if constexpr (kStore) {
          low.value = __builtin_shufflevector(re, im, 0, 4, 1, 5);
          high.value = __builtin_shufflevector(re, im, 2, 6, 3, 7);
        } else if constexpr (kLanes == 8) {
          re = __builtin_shufflevector(low.value, high.value, 0, 2, 4, 6, 8, 10, 12, 14);
          im = __builtin_shufflevector(low.value, high.value, 1, 3, 5, 7, 9, 11, 13, 15);
        } else {
          re = __builtin_shufflevector(low.value, high.value, 0, 2, 4, 6);
          im = __builtin_shufflevector(low.value, high.value, 1, 3, 5, 7);
        }
      }
    }
    if (!kStore && count < kLanes) std::fill(lanes + done, lanes + end, V{});
  } else if (inner == 1) {
    T* line = array + first * numbers;
    std::copy_n((kStore ? flat : line) + done, end - done, (kStore ? line : flat) + done);
    return;
  }
  for (int64_t lane = 0; lane < count && done < end; ++lane) {
    T* line = start(first + lane);
    for (int64_t i = done; i < end; ++i) {
      T& stored = line[i / 2 * 2 * inner + i % 2];
      (kStore ? stored : flat[i * kLanes + lane]) = kStore ? flat[i * kLanes + lane] : stored;
    }
  }
}

// An inverse transform is the conjugate of the forward transform of the conjugate.
template <typename T, typename V>
HLOD_INLINE void Transform(const Pass<T>& pass, const Complex<T>* table, Complex<V>*& x,
                           Complex<V>*& spare, Poll<> poll) {
  const int64_t n = pass.length;
  const int64_t half = n / 2;
  const Complex<T>* roots = table + pass.fourier.table_size();
  if (pass.inverse && pass.halved()) {
    x[0].im = x[half].im = V{};
    poll.ForEach(half, [&](int64_t k) {
      const Complex<V> own = x[k].Conjugate();
      spare[k] = own + x[half - k] + (own - x[half - k]).TimesMinusI() * roots[k];
    });
    std::swap(x, spare);
  } else if (pass.inverse && pass.real) {
    x[0].im = V{};
    poll.ForEach(n, [&](int64_t k) { spare[k] = k <= half ? x[k].Conjugate() : x[n - k]; });
    std::swap(x, spare);
  } else if (pass.inverse) {
    poll.ForEach(n, [&](int64_t k) { x[k].im = -x[k].im; });
  } else if (pass.real && !pass.halved()) {
    poll.ForEach(n, [&](int64_t k) { spare[k] = {reinterpret_cast<V*>(x)[k], V{}}; });
    std::swap(x, spare);
  }

  pass.fourier.Forward(table, x, spare, poll);

  const T scale = T{1} / n;
  if (pass.inverse && pass.real && !pass.halved()) {
    poll.ForEach(n, [&](int64_t k) { reinterpret_cast<V*>(spare)[k] = x[k].re * scale; });
    std::swap(x, spare);
  } else if (pass.inverse) {
    poll.ForEach(pass.fourier.length(), [&](int64_t k) { x[k] = x[k].Conjugate().Scaled(scale); });
  } else if (pass.halved()) {
    x[half] = x[0];
    poll.ForEach(half + 1, [&](int64_t k) {
      const Complex<V> mirror = x[half - k].Conjugate();
      spare[k] = (x[k] + mirror + (x[k] - mirror).TimesMinusI() * roots[k]).Scaled(T{0.5});
    });
    std::swap(x, spare);
  }
}

template <typename T>
struct Lines {
  const Pass<T>& pass;
  const Complex<T>* table;
  T* from;
  T* to;
  int64_t begin;
  int64_t end;
  char* memory;
  Poll<> poll;
};

template <typename T, typename V>
HLOD_INLINE void TransformLines(const Lines<T>& lines) {
  constexpr int64_t kLanes = kLanesIn<T, V>;
  const Pass<T>& pass = lines.pass;
  const Poll<> poll = lines.poll;
  auto* x = reinterpret_cast<Complex<V>*>(lines.memory);
  Complex<V>* spare = x + pass.room();
  for (int64_t first = lines.begin; first < lines.end && !poll.IsCancelled(); first += kLanes) {
    const int64_t count = std::min(kLanes, lines.end - first);
    poll.ForRanges(pass.numbers_in(), [&](int64_t begin, int64_t end) {
      Move<false>(lines.from, pass.inner, pass.numbers_in(), first, count, reinterpret_cast<V*>(x),
                  begin, end);
    });
    Transform(pass, lines.table, x, spare, poll);
    poll.ForRanges(pass.numbers_out(), [&](int64_t begin, int64_t end) {
      Move<true>(lines.to, pass.inner, pass.numbers_out(), first, count, reinterpret_cast<V*>(x),
                 begin, end);
    });
  }
}

template <typename T, typename V>
void TransformBaseline(const Lines<T>& lines) {
  TransformLines<T, V>(lines);
}

template <typename T>
[[HLOD_AVX2]] void TransformAvx2(const Lines<T>& lines) {
  TransformLines<T, Lanes<T>>(lines);
}

template <typename T>
class FftStep {
 public:
  FftStep(const wire::Fft& fft, const CallContext& context)
      : batch_(fft.batch()),
        source_(context.pointers[0]),
        target_(context.pointers[1]),
        isa_(context.isa) {
    int64_t outer = 1;
    for (int64_t length : fft.lengths()) outer *= length;
    cycles_ = static_cast<double>(outer) * std::log2(outer + 1) / 2;
    int64_t inner = 1;
    const uint64_t owner = OwnerOfTables(context.use_cache);
    for (int dim = fft.lengths_size() - 1; dim >= 0; --dim) {
      outer /= fft.lengths(dim);
      const bool real = fft.real() && passes_.empty();
      passes_.emplace_back(outer, fft.lengths(dim), inner, real, fft.inverse(), owner);
      inner *= passes_.back().spectrum_numbers() / 2;
    }
    spectrum_numbers_ = 2 * inner;
    signal_numbers_ = passes_[0].outer * passes_[0].signal_numbers();
    if (fft.inverse()) std::ranges::reverse(passes_);
  }

  absl::Status Run(const Frame& frame) const {
    Tables tables;
    for (const Pass<T>& pass : passes_) {
      HLOD_ASSIGN_OR_RETURN(tables.emplace_back(), pass.FindTable(*frame.cancel));
    }
    const int64_t group = GroupSize(frame.threads());
    if (group == batch_) return RunItems(frame, tables, 0, batch_);
    Frame alone = frame;
    alone.pool = nullptr;
    std::vector<absl::Status> statuses((batch_ + group - 1) / group);
    frame.pool->ParallelFor(std::ssize(statuses), [&](int64_t i, int) {
      statuses[i] = RunItems(alone, tables, i * group, std::min(group, batch_ - i * group));
    });
    for (const absl::Status& status : statuses) HLOD_RETURN_IF_ERROR(status);
    return absl::OkStatus();
  }

  int64_t work_bytes() const {
    const int threads = ThreadPool::Shared().threads();
    const int64_t group = GroupSize(threads);
    const int64_t groups_at_once = group == batch_ ? 1 : threads;
    int64_t tables = 0, most = 0;
    for (const Pass<T>& pass : passes_) {
      const int64_t lines = group * pass.outer * pass.inner;
      const int64_t lanes = pass.LanesFor(lines);
      const int64_t ranges = group == batch_ ? ThreadsFor((lines + lanes - 1) / lanes) : 1;
      tables += pass.table_bytes();
      most = std::max(most, ranges * pass.BytesFor(lanes));
    }
    return tables + groups_at_once * (DetourBytes(group) + most);
  }

 private:
  using Tables = absl::InlinedVector<std::shared_ptr<const Pages>, 3>;  // One for each pass.

  // With enough items, each thread takes a group of them through all passes while they are in its
  // cache. Otherwise the batch is one group, and the threads share each pass.
  int64_t GroupSize(int threads) const {
    constexpr int64_t kGroupNumbers = 16 << 10;
    const int64_t group = std::max<int64_t>(kGroupNumbers / spectrum_numbers_, 1);
    return passes_.size() == 1 || batch_ < 2 * group * threads ? batch_ : group;
  }

  // A real result is too small to hold the spectrum between the passes.
  int64_t DetourBytes(int64_t items) const {
    const bool detours = passes_.size() > 1 && passes_.back().inverse && passes_.back().real;
    return detours ? items * spectrum_numbers_ * int64_t{sizeof(T)} : 0;
  }

  absl::Status RunItems(const Frame& frame, const Tables& tables, int64_t first,
                        int64_t count) const {
    const bool inverse = passes_[0].inverse;
    T* from = reinterpret_cast<T*>(frame.Resolve(source_)) +
              first * (inverse ? spectrum_numbers_ : signal_numbers_);
    T* result = reinterpret_cast<T*>(frame.Resolve(target_)) +
                first * (inverse ? signal_numbers_ : spectrum_numbers_);
    HLOD_ASSIGN_OR_RETURN(Pages detour, BorrowScratch(DetourBytes(count)));
    for (size_t i = 0; i < passes_.size(); ++i) {
      HLOD_RETURN_IF_ERROR(CheckCancelled(frame.cancel));
      const Pass<T>& pass = passes_[i];
      const auto* table = reinterpret_cast<const Complex<T>*>(tables[i]->data());
      T* to = detour.size() > 0 && !pass.real ? reinterpret_cast<T*>(detour.data()) : result;
      const int64_t lines = count * pass.outer * pass.inner;
      const int64_t lanes = pass.LanesFor(lines);
      auto* transform = !isa_.Has(Isa::kAvx2) ? TransformBaseline<T, Lanes<T>> : TransformAvx2<T>;
      if (lanes == 1) transform = TransformBaseline<T, T>;
      HLOD_RETURN_IF_ERROR(
          frame.ParallelRanges((lines + lanes - 1) / lanes, cycles_ * static_cast<double>(count),
                               pass.BytesFor(lanes), [&](int64_t begin, int64_t end, char* memory) {
                                 transform({pass,
                                            table,
                                            from,
                                            to,
                                            begin * lanes,
                                            std::min(end * lanes, lines),
                                            memory,
                                            {*frame.cancel}});
                               }));
      from = to;
    }
    ReturnScratch(std::move(detour));
    return absl::OkStatus();
  }

  int64_t batch_;
  Pointer source_;
  Pointer target_;
  Isa isa_;
  std::vector<Pass<T>> passes_;
  int64_t signal_numbers_;  // Of one item of the batch.
  int64_t spectrum_numbers_;
  double cycles_;
};

}  // namespace

LoadedStep LoadFft(const wire::Fft& fft, const CallContext& context) {
  if (std::ranges::max(fft.lengths()) > kMaxLength) {
    return absl::ResourceExhaustedError("an fft is limited to 2^27 points along each dimension");
  }
  auto with_workspace = [](auto step) {
    const int64_t bytes = step.work_bytes();
    return StepOf(std::move(step), bytes);
  };
  return fft.double_precision() ? with_workspace(FftStep<double>(fft, context))
                                : with_workspace(FftStep<float>(fft, context));
}

void LimitKeptFftTables(int64_t bytes) { KeptTables().set_limit_bytes(bytes); }

}  // namespace hlod::cpu
