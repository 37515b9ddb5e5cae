#include "backends/artifact/array_shape.h"
#include "backends/artifact/envelope.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace hlod {
namespace {

using ::testing::HasSubstr;

std::string Sealed() {
  v1::Artifact artifact;
  artifact.set_target("cpu");
  artifact.set_program("some code");
  return *SealArtifact(artifact);
}

TEST(EnvelopeTest, OpensWhatWasSealed) {
  const auto artifact = OpenArtifact(Sealed());
  ASSERT_TRUE(artifact.ok()) << artifact.status();
  EXPECT_EQ(artifact->program(), "some code");
}

TEST(EnvelopeTest, RefusesEveryTruncationAndEveryDamagedByte) {
  const std::string sealed = Sealed();
  for (size_t i = 0; i < sealed.size(); ++i) {
    std::string damaged = sealed;
    damaged[i] ^= 1;
    EXPECT_FALSE(OpenArtifact(damaged).ok()) << i;
    EXPECT_FALSE(OpenArtifact(sealed.substr(0, i)).ok()) << i;
  }
}

TEST(EnvelopeTest, NamesAnotherVersion) {
  v1::ArtifactEnvelope envelope;
  ASSERT_TRUE(envelope.ParseFromString(Sealed()));
  envelope.set_version(99);
  EXPECT_THAT(OpenArtifact(envelope.SerializeAsString()).status().message(),
              HasSubstr("version 99"));
}

TEST(ArrayShapeTest, SurvivesARoundTrip) {
  for (const Shape& shape : {Shape(ElementType::kBF16, {2, 0, 3}), Shape::Token()}) {
    EXPECT_EQ(ImportArrayShape(ExportArrayShape(shape)).value(), shape);
  }
}

TEST(ArrayShapeTest, RefusesWhatIsNoArray) {
  const auto refusal = [](std::string_view type, const Dims& dims) {
    v1::ArrayShape proto;
    proto.set_element_type(type);
    proto.mutable_dimensions()->Assign(dims.begin(), dims.end());
    return ImportArrayShape(proto).status().ToString();
  };
  EXPECT_THAT(refusal("float", {}), HasSubstr("unknown element type"));
  EXPECT_THAT(refusal("", {}), HasSubstr("unknown element type"));
  EXPECT_THAT(refusal("f32", {-1}), HasSubstr("negative"));
  EXPECT_THAT(refusal("f32", {0, int64_t{1} << 40, int64_t{1} << 40}), HasSubstr("too large"));
  EXPECT_THAT(refusal("f32", Dims(65, 1)), HasSubstr("too many dimensions"));
}

}  // namespace
}  // namespace hlod
