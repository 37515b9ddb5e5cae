// The plugin through PJRT's C interface, with no Python. tests/end_to_end/test_frameworks.py runs
// it with a private daemon and with a named one.

#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/synchronization/notification.h"
#include "client_libs/pjrt/abi.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

extern "C" const void* GetPjrtApi();

namespace hlod::pjrt {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Positions in PJRT_Api.
enum Slot : uint8_t {
  kErrorDestroy = 0,
  kErrorMessage = 1,
  kEventDestroy = 5,
  kEventIsReady = 6,
  kEventAwait = 8,
  kEventOnReady = 9,
  kClientCreate = 10,
  kClientDestroy = 11,
  kClientDevices = 15,
  kCompile = 20,
  kUpload = 22,
  kOptimizedProgram = 48,
  kSerialize = 49,
  kExecutableDestroy = 50,
  kExecute = 55,
  kDeserialize = 56,
  kBufferDestroy = 58,
  kBufferDevice = 65,
  kDownload = 70,
};

using Word = uintptr_t;

template <typename T>
Word WordOf(T value) {
  if constexpr (std::is_pointer_v<T>)
    return reinterpret_cast<Word>(value);
  else
    return static_cast<Word>(value);
}

template <typename T>
T* PointerIn(Word word) {
  return reinterpret_cast<T*>(word);
}  // NOLINT(performance-no-int-to-ptr)

// Every argument of the functions here takes a word. `words` has them as the call left them.
struct Call {
  template <typename... Arguments>
  explicit Call(Slot slot, Arguments... arguments) {
    constexpr size_t kWordsBeforeFunctions = 5;
    std::array<Word, 2 + sizeof...(arguments)> all = {sizeof all, 0, WordOf(arguments)...};
    auto* const* functions = static_cast<void* (*const*)(void*)>(GetPjrtApi());
    void* failure = functions[kWordsBeforeFunctions + slot](all.data());
    words.assign(all.begin() + 2, all.end());
    if (failure == nullptr) return;
    const Call message(kErrorMessage, failure, 0, 0);
    error.assign(PointerIn<char>(message.words[1]), message.words[2]);
    Call(kErrorDestroy, failure);
  }

  Word operator[](size_t position) const {
    EXPECT_EQ(error, "");
    return words[position];
  }

  std::vector<Word> words;
  std::string error;
};

constexpr std::string_view kAdd = R"(
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.add %x, %x : tensor<2xf32>
  return %0 : tensor<2xf32>
})";

// Adds one to x until that changes nothing, 16 million times.
constexpr std::string_view kCount = R"(
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %one = stablehlo.constant dense<1.0> : tensor<2xf32>
  %0 = stablehlo.while(%i = %x) : tensor<2xf32> cond {
    %next = stablehlo.add %i, %one : tensor<2xf32>
    %grows = stablehlo.compare GT, %next, %i : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xi1>
    %first = stablehlo.slice %grows [0:1] : (tensor<2xi1>) -> tensor<1xi1>
    %go = stablehlo.reshape %first : (tensor<1xi1>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<2xf32>
    stablehlo.return %next : tensor<2xf32>
  }
  return %0 : tensor<2xf32>
})";

class PluginTest : public testing::Test {
 protected:
  struct Run {
    Word result = 0;
    Word event = 0;
    std::string error;
  };

  void SetUp() override {
    const Call created(kClientCreate, 0, 0, 0, 0, 0, 0, 0);
    ASSERT_EQ(created.error, "");
    client_ = created[6];
    const Call listed(kClientDevices, client_, 0, 0);
    devices_.assign(PointerIn<Word>(listed[1]), PointerIn<Word>(listed[1]) + listed[2]);
  }

  void TearDown() override {
    for (const auto& [slot, object] : owned_) Call(slot, object);
    Call(kClientDestroy, client_);
  }

  Word Own(Slot destroy, Word object) {
    const absl::MutexLock lock(mutex_);
    owned_.emplace_back(destroy, object);
    return object;
  }

  Call TryCompile(std::string_view text) const {
    const std::array<Word, 6> code = {sizeof code,        0, WordOf(text.data()), text.size(),
                                      WordOf(&"mlir"[0]), 4};
    return Call(kCompile, client_, code.data(), &""[0], 0, 0);
  }
  Word Compile(std::string_view text) { return Own(kExecutableDestroy, TryCompile(text)[4]); }

  Word Upload(std::array<float, 2> values, Word device) {
    constexpr int kF32 = 11;
    const int64_t size = values.size();
    const Call call(kUpload, client_, values.data(), kF32, &size, 1, 0, 0, 0, device, 0, 0, 0, 0);
    EXPECT_EQ(Call(kEventDestroy, call[11]).error, "");
    return Own(kBufferDestroy, call[12]);
  }

  Run Execute(Word executable, Word argument, Word device = 0) {
    const std::array<Word, 16> options = {sizeof options};
    Run run;
    const Word* arguments = &argument;
    Word* results = &run.result;
    run.error =
        Call(kExecute, executable, options.data(), &arguments, 1, 1, &results, &run.event, device)
            .error;
    if (!run.error.empty()) return run;
    Own(kBufferDestroy, run.result);
    Own(kEventDestroy, run.event);
    return run;
  }

  static std::array<float, 2> Download(Word buffer) {
    std::array<float, 2> values = {};
    const Word event = Call(kDownload, buffer, 0, values.data(), sizeof values, 0)[4];
    EXPECT_EQ(Call(kEventAwait, event).error, "");
    EXPECT_EQ(Call(kEventDestroy, event).error, "");
    return values;
  }

  Word client_ = 0;
  std::vector<Word> devices_;
  absl::Mutex mutex_;
  std::vector<std::pair<Slot, Word>> owned_;
};

TEST_F(PluginTest, CompilesAndRunsText) {
  EXPECT_THAT(Download(Execute(Compile(kAdd), Upload({1, 2}, devices_[0])).result),
              ElementsAre(2, 4));
}

TEST_F(PluginTest, NamesThePlaceOfAFault) {
  const std::string text = absl::StrReplaceAll(kAdd, {{"stablehlo.add", "stablehlo.sum"}});
  EXPECT_THAT(TryCompile(text).error, HasSubstr("line 3, column 3: stablehlo.sum"));
}

TEST_F(PluginTest, CompletesARunOnlyWhenItsResultIsReady) {
  constexpr Slot kReadyEvent = Slot{72};
  const Run run = Execute(Compile(kCount), Upload({0, 0}, devices_[0]));
  const Word ready = Own(kEventDestroy, Call(kReadyEvent, run.result, 0)[1]);
  absl::Notification done;
  const auto notify = +[](void* /*error*/, void* notification) {
    static_cast<absl::Notification*>(notification)->Notify();
  };
  ASSERT_EQ(Call(kEventOnReady, run.event, notify, &done).error, "");
  done.WaitForNotification();
  EXPECT_TRUE(Call(kEventIsReady, ready, 0)[1]);
  EXPECT_THAT(Download(run.result), ElementsAre(1 << 24, 1 << 24));
}

TEST_F(PluginTest, RunsOnTheDeviceThatTheCallNames) {
  const Word executable = Compile(kAdd);
  const Word argument = Upload({1, 2}, devices_.back());
  const Run run = Execute(executable, argument, devices_.back());
  ASSERT_EQ(run.error, "");
  EXPECT_EQ(Call(kBufferDevice, run.result, 0)[1], devices_.back());
  EXPECT_THAT(Download(run.result), ElementsAre(2, 4));
  if (devices_.size() > 1)
    EXPECT_THAT(Execute(executable, argument).error, HasSubstr("another device"));
}

TEST_F(PluginTest, LoadsWhatItSerialized) {
  const Call saved(kSerialize, Compile(kAdd), 0, 0, 0, 0);
  const std::string bytes(PointerIn<char>(saved[1]), saved[2]);
  PointerIn<void(std::string*)>(saved[4])(PointerIn<std::string>(saved[3]));
  const Word loaded =
      Own(kExecutableDestroy, Call(kDeserialize, client_, bytes.data(), bytes.size(), 0)[3]);
  EXPECT_THAT(Download(Execute(loaded, Upload({3, 4}, devices_[0])).result), ElementsAre(6, 8));
  EXPECT_THAT(Call(kDeserialize, client_, bytes.data(), bytes.size() / 2, 0).error,
              HasSubstr("not a whole"));
}

TEST_F(PluginTest, GivesTheModuleAsHlo) {
  const Word executable = Compile(kAdd);
  std::array<Word, 6> code = {sizeof code};
  ASSERT_EQ(Call(kOptimizedProgram, executable, code.data()).error, "");
  std::string bytes(code[3], '\0');
  code[2] = WordOf(bytes.data());
  ASSERT_EQ(Call(kOptimizedProgram, executable, code.data()).error, "");
  EXPECT_EQ(std::string_view(PointerIn<char>(code[4]), code[5]), "hlo_with_config");
  EXPECT_THAT(bytes, HasSubstr("add"));
}

TEST_F(PluginTest, ServesSeveralThreads) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int number = 0; number < 4; ++number) {
    threads.emplace_back([this, number] {
      const Word executable = Compile(kAdd);
      Word value = Upload({static_cast<float>(number), 1}, devices_[0]);
      for (int i = 0; i < 20; ++i) value = Execute(executable, value).result;
      EXPECT_THAT(Download(value), ElementsAre(number << 20, 1 << 20));
    });
  }
}

}  // namespace
}  // namespace hlod::pjrt
