#include <sys/stat.h>

#include <chrono>
#include <filesystem>
#include <memory>
#include <string>

#include "absl/strings/str_replace.h"
#include "backends/lru_cache.h"
#include "compiler/hlo/text/parser.h"
#include "gtest/gtest.h"
#include "server/base/file.h"
#include "server/cache/bucket.h"
#include "server/cache/cache_key.h"
#include "server/cache/disk_cache.h"

namespace hlod {
namespace {

namespace fs = std::filesystem;

// Opening a bucket sends nothing.
TEST(BucketTest, NamesAwsBucketsAsHostsAndOthersInThePath) {
  const auto url = [](const char* location, const char* endpoint) {
    return Bucket::Open({location, endpoint, "eu-west-1", "/dev/null"}).value().url();
  };
  EXPECT_EQ(url("s3://team/hlod/", ""), "https://team.s3.eu-west-1.amazonaws.com/hlod/");
  EXPECT_EQ(url("s3://a.b", ""), "https://s3.eu-west-1.amazonaws.com/a.b/");
  EXPECT_EQ(url("s3://team/a/b", "http://store:8333/"), "http://store:8333/team/a/b/");
}

TEST(LruCacheTest, EvictsTheLeastRecentlyUsed) {
  LruCache<int> cache(10);
  cache.Insert("a", std::make_shared<int>(1), 4);
  cache.Insert("b", std::make_shared<int>(2), 4);
  EXPECT_EQ(*cache.Find("a"), 1);
  cache.Insert("c", std::make_shared<int>(3), 4);
  cache.Insert("huge", std::make_shared<int>(4), 11);
  EXPECT_EQ(cache.Find("b"), nullptr);
  EXPECT_EQ(cache.Find("huge"), nullptr);
  EXPECT_EQ(*cache.Find("a"), 1);
  EXPECT_EQ(cache.usage().bytes, 8);
}

TEST(CacheKeyTest, DependsOnAllButNames) {
  const auto key = [](std::string_view text, std::string_view target, std::string_view isa) {
    return CacheKey(ParseModule(text).value(), target, isa);
  };
  const std::string text = "ENTRY e { first = f32[] parameter(0) ROOT r = f32[] negate(first) }";
  const std::string original = key(text, "cpu", "avx2");
  EXPECT_TRUE(IsCacheKey(original));
  EXPECT_EQ(key(absl::StrReplaceAll(text, {{"first", "other"}}), "cpu", "avx2"), original);
  EXPECT_NE(key(absl::StrReplaceAll(text, {{"negate", "abs"}}), "cpu", "avx2"), original);
  EXPECT_NE(key(text, "cpu", "avx512"), original);
  EXPECT_NE(key(text, "cuda", "avx2"), original);
  EXPECT_FALSE(IsCacheKey("../" + original.substr(3)));
  EXPECT_EQ(BuildId().size(), 40);
}

class DiskCacheTest : public testing::Test {
 protected:
  DiskCacheTest() {
    artifact_.set_key(key_);
    artifact_.set_program("code");
  }
  ~DiskCacheTest() override { fs::remove_all(folder_); }

  const std::string key_ = std::string(64, 'a');
  const fs::path folder_ = fs::path(testing::TempDir()) / "disk_cache_test";
  const fs::path file_ = folder_ / (key_ + ".hlod");
  DiskCache cache_{folder_, 1 << 20};
  v1::Artifact artifact_;
};

TEST_F(DiskCacheTest, ReadsWhatWasWrittenToAPrivateFolder) {
  EXPECT_TRUE(absl::IsNotFound(cache_.Read(key_).status()));
  ASSERT_TRUE(cache_.Write(artifact_).ok());
  EXPECT_EQ(cache_.Read(key_).value().program(), "code");
  EXPECT_EQ(fs::status(folder_).permissions(), fs::perms::owner_all);
}

TEST_F(DiskCacheTest, RefusesATornOrRenamedFile) {
  ASSERT_TRUE(cache_.Write(artifact_).ok());
  const std::string other(64, 'b');
  fs::copy_file(file_, folder_ / (other + ".hlod"));
  EXPECT_TRUE(absl::IsDataLoss(cache_.Read(other).status()));
  fs::resize_file(file_, fs::file_size(file_) - 1);
  EXPECT_TRUE(absl::IsDataLoss(cache_.Read(key_).status()));
}

TEST_F(DiskCacheTest, ReplacesAFolderOrAPipeInAFilesPlace) {
  fs::create_directories(file_ / "inner");
  EXPECT_FALSE(cache_.Read(key_).ok());
  EXPECT_TRUE(cache_.Write(artifact_).ok());
  fs::remove(file_);
  ASSERT_EQ(mkfifo(file_.c_str(), 0600), 0);
  EXPECT_FALSE(cache_.Read(key_).ok());
  EXPECT_TRUE(cache_.Write(artifact_).ok());
  EXPECT_TRUE(cache_.Read(key_).ok());
}

TEST_F(DiskCacheTest, ALinkIsGoodOnlyUnderItsOwnName) {
  const std::string name(64, 'c'), other(64, 'd');
  ASSERT_TRUE(cache_.WriteLink(name, key_).ok());
  EXPECT_EQ(cache_.ReadLink(name).value(), key_);
  fs::copy_file(folder_ / (name + ".link"), folder_ / (other + ".link"));
  EXPECT_TRUE(absl::IsDataLoss(cache_.ReadLink(other).status()));
}

TEST_F(DiskCacheTest, EvictsTheLeastRecentlyUsedAndNothingForeign) {
  artifact_.set_program(std::string(300'000, 'x'));
  const auto write = [&](char digit, int hours_ago) {
    artifact_.set_key(std::string(64, digit));
    ASSERT_TRUE(cache_.Write(artifact_).ok());
    fs::last_write_time(folder_ / (artifact_.key() + ".hlod"),
                        fs::file_time_type::clock::now() - std::chrono::hours(hours_ago));
  };
  write('a', 3);
  write('b', 2);
  write('c', 1);
  ASSERT_TRUE(WriteFile(folder_ / "notes.txt", "mine").ok());
  cache_.MarkUsed(key_);
  write('d', 0);
  EXPECT_TRUE(absl::IsNotFound(cache_.Read(std::string(64, 'b')).status()));
  EXPECT_TRUE(cache_.Read(key_).ok());
  EXPECT_EQ(cache_.List().size(), 3);
  EXPECT_TRUE(fs::exists(folder_ / "notes.txt"));
}

}  // namespace
}  // namespace hlod
