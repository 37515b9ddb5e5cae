#include <cmath>

#include "compiler/interpreter/operations.h"
#include "compiler/interpreter/wide_array.h"

namespace hlod::interpreter {
namespace {

using Values = std::vector<double>;

// The operand of a batch norm, whose elements each belong to one feature.
class Batch {
 public:
  Batch(const Instruction& instruction, const Literal& operand)
      : shape_(operand.shape()),
        values_(Widen<double>(operand)),
        features_(shape_.dim(instruction.attributes().feature_index)),
        stride_(RowMajorStrides(shape_.dims())[instruction.attributes().feature_index]),
        epsilon_(instruction.attributes().epsilon) {}

  double operator[](int64_t position) const { return values_[position]; }
  double Deviation(double variance) const { return std::sqrt(variance + epsilon_); }

  // For each feature, the sum of term(position, feature) over its elements.
  template <typename Term>
  Values Sums(Term term) const {
    Values sums(features_);
    for (int64_t i = 0; i < std::ssize(values_); ++i) sums[FeatureOf(i)] += term(i, FeatureOf(i));
    return sums;
  }

  double Mean(double sum) const {
    return sum * static_cast<double>(features_) / static_cast<double>(values_.size());
  }

  template <typename Term>
  Values Means(Term term) const {
    Values means = Sums(term);
    for (double& each : means) each = Mean(each);
    return means;
  }

  // The array of element(position, feature).
  template <typename Function>
  Literal Generate(Function element) const {
    Literal result(shape_);
    for (int64_t i = 0; i < std::ssize(values_); ++i) result.SetDouble(i, element(i, FeatureOf(i)));
    return result;
  }

 private:
  int64_t FeatureOf(int64_t position) const { return position / stride_ % features_; }

  Shape shape_;
  Values values_;
  int64_t features_;
  int64_t stride_;
  double epsilon_;
};

Literal Normalize(const Batch& x, const Literal& scale, const Literal& offset, const Values& mean,
                  const Values& variance) {
  return x.Generate([&](int64_t i, int64_t f) {
    return (x[i] - mean[f]) / x.Deviation(variance[f]) * scale.GetDouble(f) + offset.GetDouble(f);
  });
}

}  // namespace

Literal BatchNormInference(const Instruction& instruction, Operands operands) {
  return Normalize(Batch(instruction, operands[0]), operands[1], operands[2],
                   Widen<double>(operands[3]), Widen<double>(operands[4]));
}

Literal BatchNormTraining(const Instruction& instruction, Operands operands) {
  const Batch x(instruction, operands[0]);
  const Values mean = x.Means([&](int64_t i, int64_t /*f*/) { return x[i]; });
  const Values variance =
      x.Means([&](int64_t i, int64_t f) { return (x[i] - mean[f]) * (x[i] - mean[f]); });
  const Shape& features = operands[1].shape();
  return Literal::Tuple({Normalize(x, operands[1], operands[2], mean, variance),
                         Narrow(mean, features), Narrow(variance, features)});
}

// With y the normalised input and g the gradient of the output, the offset's gradient is sum(g),
// the scale's is sum(g y), and the input's is scale / deviation * (g - mean(g) - y mean(g y)).
Literal BatchNormGrad(const Instruction& instruction, Operands operands) {
  const Batch x(instruction, operands[0]);
  const Values scale = Widen<double>(operands[1]);
  const Values mean = Widen<double>(operands[2]);
  const Values variance = Widen<double>(operands[3]);
  const Values g = Widen<double>(operands[4]);
  auto y = [&](int64_t i, int64_t f) { return (x[i] - mean[f]) / x.Deviation(variance[f]); };
  const Values of_offset = x.Sums([&](int64_t i, int64_t /*f*/) { return g[i]; });
  const Values of_scale = x.Sums([&](int64_t i, int64_t f) { return g[i] * y(i, f); });
  Literal of_input = x.Generate([&](int64_t i, int64_t f) {
    return scale[f] / x.Deviation(variance[f]) *
           (g[i] - x.Mean(of_offset[f]) - y(i, f) * x.Mean(of_scale[f]));
  });
  const Shape& features = operands[1].shape();
  return Literal::Tuple(
      {std::move(of_input), Narrow(of_scale, features), Narrow(of_offset, features)});
}

}  // namespace hlod::interpreter
