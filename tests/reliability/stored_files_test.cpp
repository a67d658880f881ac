// Files that Caffe 1.0 and this project's releases wrote. They are never made anew: a release that
// changes a format adds a folder, and must still pass with all the earlier ones.

#include <filesystem>

#include "caffe/io/file_contents.hpp"
#include "caffe/io/proto_files.hpp"
#include "caffe/runtime/binary_cache.hpp"
#include "caffe/tuning/result.hpp"
#include "solver/solver_fixture.hpp"

namespace caffe::testing {
namespace {

const std::filesystem::path kStoredFiles = CAFFE_STORED_FILES;

class StoredRunTest : public SolverFixture {
 protected:
  /// The writer trained from iteration 0 to 4. Resuming from its iteration 2 must end alike.
  static void ExpectResume(const std::string& writer, const std::string& backend,
                           const std::string& suffix) {
    SCOPED_TRACE(writer + " " + backend + suffix);
    for (const std::string& name : NamesIn()) std::filesystem::remove_all(name);
    std::filesystem::copy(kStoredFiles / writer, ".", std::filesystem::copy_options::recursive);
    SolverParameter settings = io::ReadSolver("solver.prototxt");
    settings.mutable_train_state()->set_stage(0, backend);
    const std::unique_ptr<Solver<float>> solver(SolverRegistry<float>::CreateSolver(settings));
    solver->Restore(("run_iter_2.solverstate" + suffix).c_str());
    solver->Step(2);
    const Values resumed = WeightsOf(*solver);
    solver->net()->CopyTrainedLayersFrom("run_iter_4.caffemodel");
    EXPECT_TRUE(AllClose(resumed, WeightsOf(*solver), 1e-5));
  }

  static constexpr const char* kWriters[] = {"caffe-1.0", "doppio-0.1"};
};

TEST_P(StoredRunTest, ResumesFromBinarySnapshotsOnLmdb) {
  REQUIRE_OPTION("USE_LMDB");
  for (const char* writer : kWriters) ExpectResume(writer, "lmdb", "");
}

TEST_P(StoredRunTest, ResumesFromHdf5SnapshotsOnLevelDb) {
  REQUIRE_OPTION("USE_HDF5");
  REQUIRE_OPTION("USE_LEVELDB");
  for (const char* writer : kWriters) ExpectResume(writer, "leveldb", ".h5");
}

INSTANTIATE_TEST_SUITE_P(, StoredRunTest, ::testing::Values(Caffe::CPU));

class StoredCacheTest : public FileTest {};

TEST_F(StoredCacheTest, AProgramIsFound) {
  const BinaryCache cache("programs");
  cache.Store("the key", "another binary");
  std::filesystem::copy_file(kStoredFiles / "doppio-0.1/program.bin",
                             "programs/" + NamesIn("programs").at(0),
                             std::filesystem::copy_options::overwrite_existing);
  EXPECT_EQ(cache.Find("the key"), "the binary");
}

TEST_F(StoredCacheTest, ATuningResultIsRead) {
  const auto result =
      tuning::ParseResult(io::ReadFile(kStoredFiles / "doppio-0.1/tuning_result.txt"));
  ASSERT_TRUE(result);
  EXPECT_EQ(result->choice.ToString(), "implicit_gemm 64 32");
  EXPECT_EQ(result->tuned_microseconds, 12.5);
}

TEST_F(StoredCacheTest, ATuningResultWithNamedFieldsIsRead) {
  const auto result = tuning::ParseResult(io::ReadFile(kStoredFiles / "tuning_result_named.txt"));
  ASSERT_TRUE(result);
  EXPECT_EQ(result->choice, (tuning::Choice{"fft", {{"side", 32}, {"scratch_mib", 16}}}));
}

}  // namespace
}  // namespace caffe::testing
