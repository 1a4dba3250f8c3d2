#include "backend/cuda/cache.h"

#include <gtest/gtest.h>

namespace kiln::cuda {
namespace {

class Cache : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(folder_); }

  const Path folder_ =
      Path(testing::TempDir()) /
      (std::string("kiln-cache-") + testing::UnitTest::GetInstance()->current_test_info()->name());
};

TEST_F(Cache, KeepsBytesByKindAndKey) {
  const std::string value("a\0b\nc", 5);
  DiskCache(folder_).store("kernels", "key", value);
  EXPECT_EQ(DiskCache(folder_).find("kernels", "key"), value);
  EXPECT_FALSE(DiskCache(folder_).find("kernels", "other"));
  EXPECT_FALSE(DiskCache(folder_).find("timings", "key"));
}

TEST_F(Cache, ADamagedEntryIsAMiss) {
  const DiskCache cache(folder_);
  cache.store("kernels", "key", "some code");
  const Path file = folder_ / "kernels" / digest("key");
  const std::string whole(read_file(file).text());
  for (size_t length = 0; length < whole.size(); ++length) {
    write_file(file, {whole.substr(0, length)});
    EXPECT_FALSE(cache.find("kernels", "key")) << length;
  }
}

TEST_F(Cache, AFolderThatCannotBeMadeKeepsNothing) {
  write_file(folder_, {"a file"});
  const DiskCache cache(folder_ / "below");
  cache.store("kernels", "key", "code");
  EXPECT_FALSE(cache.find("kernels", "key"));
}

}  // namespace
}  // namespace kiln::cuda
