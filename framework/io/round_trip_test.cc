// What we write, we read back bit for bit. tools/tests/tensor_files_test.py has other writers.

#include <random>
#include <thread>

#include "optest/io/hdf5.h"
#include "optest/io/packed.h"
#include "optest/op/pattern.h"
#include "optest/suite/guarded.h"
#include "optest/tensor/fractal.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

// Of any rank, strides and bits; one in a few is empty.
Tensor random_tensor(DType dtype, uint64_t seed) {
  std::mt19937_64 random(seed);
  Dims shape(random() % (kMaxRank + 1));
  for (int64_t& extent : shape) {
    extent = random() % 30 == 0 ? 0 : 1 + static_cast<int64_t>(random() % (80 >> shape.size() | 3));
  }
  constexpr std::array kArrangements = {Arrangement::kDense, Arrangement::kTransposed,
                                        Arrangement::kStepped, Arrangement::kReversed};
  const Tensor tensor = allocate_guarded({dtype, shape}, {kArrangements[random() % 4]}, {}, true);
  fill(tensor, Pattern::bits(), seed, 0);
  return tensor;
}

void write_hdf5(const Path& path, const Tensor& tensor) {
  Hdf5Writer file(path);
  file.write("a/b", tensor);
  file.flush();
}

::testing::AssertionResult holds(const TensorFile& file, const Tensor& tensor) {
  const Tensor loaded = file.load().tensor;
  if (file.spec() == tensor.spec() && loaded.spec() == tensor.spec() &&
      pack(loaded) == pack(tensor)) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << file.text() << " is not the " << tensor.spec().text();
}

TEST(TensorFiles, EveryFormatRoundTripsEveryTypeShapeAndLayout) {
  const Scratch scratch;
  uint64_t seed = 0;
  for (const DType dtype : known_types()) {
    for (int judged = 0; judged < 12; ++judged) {
      const Tensor tensor = random_tensor(dtype, ++seed);
      const auto named = [&](const std::string& text) {
        return TensorFile::parse(text, scratch / "");
      };
      const std::string spec = fmt::format(":{}:{}", name_of(dtype), shape_text(tensor.shape()));
      write_tensor(scratch / "x.npy", tensor);
      EXPECT_TRUE(holds(named(is_narrow(dtype) ? fmt::format("x.npy:{}", name_of(dtype)) : "x.npy"),
                        tensor));
      write_tensor(scratch / "x.bin", tensor);
      EXPECT_TRUE(holds(named("x.bin" + spec), tensor));
      write_hdf5(scratch / "x.h5", tensor);
      EXPECT_TRUE(holds(named("x.h5:a/b"), tensor));
      if (tensor.rank() < 2) continue;
      write_tensor(scratch / "nz.bin", to_fractals(tensor));
      EXPECT_TRUE(holds(named("nz.bin" + spec + ":nz"), tensor));
    }
  }
}

TEST(TensorFiles, MayBeUsedFromManyThreads) {
  const Scratch scratch;
  const Tensor shared = random_tensor(DType::kFloat16, 5);
  write_hdf5(scratch / "shared.h5", shared);
  const auto work = [&](int thread) {
    const Path own = scratch / fmt::format("{}.h5", thread);
    for (int i = 0; i < 20; ++i) {
      const Tensor tensor = random_tensor(DType::kInt32, 100 * thread + i);
      write_hdf5(own, tensor);
      EXPECT_TRUE(holds({own}, tensor));
      EXPECT_TRUE(holds({scratch / "shared.h5"}, shared));
      write_tensor(scratch / "shared.npy", shared);
      EXPECT_TRUE(holds({scratch / "shared.npy"}, shared));
      EXPECT_THROW(TensorFile(own, "absent").load(), Error);
    }
  };
  ::testing::internal::CaptureStderr();
  {
    std::array<std::jthread, 4> threads;
    for (int i = 0; i < 4; ++i) threads[i] = std::jthread(work, i);
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

}  // namespace
}  // namespace optest::testing
