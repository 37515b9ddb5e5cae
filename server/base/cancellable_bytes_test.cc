#include "server/base/cancellable_bytes.h"

#include <string>

#include "backends/artifact/envelope.h"
#include "gtest/gtest.h"

namespace hlod {
namespace {

TEST(CancellableBytesTest, PassOverSeveralBlocksUnlessCancelled) {
  std::string bytes;
  for (int i = 0; bytes.size() < 40'000'000; ++i) bytes.append(1001, static_cast<char>(i));
  CancelFlag cancel = false;
  EXPECT_TRUE(CopyOf(bytes, &cancel).value() == bytes);
  EXPECT_EQ(DigestOf(bytes, &cancel).value(), Sha256(bytes));

  cancel = true;
  EXPECT_TRUE(absl::IsCancelled(CopyOf(bytes, &cancel).status()));
  EXPECT_TRUE(absl::IsCancelled(DigestOf(bytes, &cancel).status()));
}

}  // namespace
}  // namespace hlod
