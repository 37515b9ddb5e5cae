#include "compiler/passes/canonicalize/pending_convolution.h"

#include <algorithm>
#include <utility>

#include "compiler/rewrite/formula.h"

namespace hlod {
namespace {

int64_t FloorDiv(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

// The order that moves dimension `from` to `to`, and keeps the others as they are.
Dims Moving(int64_t rank, int64_t from, int64_t to) {
  Dims order = OtherDims(rank, {from});
  order.insert(order.begin() + to, from);
  return order;
}

Dims Inserting(Dims sizes, int64_t dim, int64_t size) {
  sizes.insert(sizes.begin() + dim, size);
  return sizes;
}

// `c` is one phase's convolution, but its filter has a dimension of phases after that of the taps.
// So has the result, after that of the places.
Instruction* BuildSomePhases(PendingConvolution c, size_t spatial, Builder& b) {
  const int64_t rank = std::ssize(c.sizes);
  const int64_t phase_dim = c.dims.kernel_spatial[spatial] + 1;
  const int64_t phases = c.filter->shape.dim(phase_dim);
  // Each group's features must stay together. Without groups, each phase's do, which is faster.
  const int64_t offset = c.dims.feature_groups * c.dims.batch_groups > 1 ? 1 : 0;
  Dims filter_sizes = Pick(c.filter->shape.dims(), OtherDims(rank + 1, {phase_dim}));
  filter_sizes[c.dims.kernel_output_feature] *= phases;
  c.filter = b.Reshape(
      b.Transpose(c.filter, Moving(rank + 1, phase_dim, c.dims.kernel_output_feature + offset)),
      filter_sizes);
  const int64_t among_features = c.dims.output_feature + offset;
  const Dims apart = Inserting(c.sizes, among_features, phases);
  c.sizes[c.dims.output_feature] *= phases;
  return b.Transpose(b.Reshape(BuildByPhases(c, spatial + 1, b), apart),
                     Moving(rank + 1, among_features, c.dims.output_spatial[spatial] + 1));
}

// With the filter reversed and the dilation d, output q * d + p of the full convolution is the sum
// over t of filter[t * d + p] * input[q - t]. The first size % d phases have one tap more than the
// others, and no filter is padded, since a zero would turn an infinite input into NaN.
Instruction* BuildWithPhasesAsFeatures(const PendingConvolution& c, size_t spatial, Builder& b) {
  const WindowDim& w = c.window[spatial];
  const int64_t d = w.base_dilation;
  const int64_t dim = c.dims.output_spatial[spatial];
  const int64_t tap_dim = c.dims.kernel_spatial[spatial];
  const int64_t length = c.input->shape.dim(c.dims.input_spatial[spatial]);
  const int64_t first = w.size - 1 - w.pad_low;  // Of the outputs that are wanted.
  const int64_t first_place = FloorDiv(first, d);
  PendingConvolution phase = c;
  const int64_t places = phase.sizes[dim] = FloorDiv(first + c.sizes[dim] - 1, d) - first_place + 1;
  Instruction* filter =
      b.CutDimension(b.Reverse(c.filter, {tap_dim}), tap_dim, d, b.Int(c.filter->type(), 0));
  std::vector<Instruction*> parts;
  for (const SliceDim phases : {SliceDim{0, w.size % d}, SliceDim{w.size % d, d}}) {
    if (phases.start == phases.limit) continue;
    const int64_t taps = CeilDiv(std::max<int64_t>(w.size - phases.start, 0), d);
    if (taps == 0) {
      const Dims sizes = Inserting(phase.sizes, dim + 1, phases.limit - phases.start);
      parts.push_back(b.FullInt(Shape(c.type(), sizes), 0));
      continue;
    }
    phase.filter = b.SliceInDim(b.SliceInDim(filter, tap_dim + 1, phases), tap_dim, {0, taps});
    phase.filter = b.Reverse(phase.filter, {tap_dim});
    phase.window[spatial] = {
        .size = taps, .pad_low = taps - 1 - first_place, .pad_high = first_place + places - length};
    parts.push_back(BuildSomePhases(phase, spatial, b));
  }
  phase.sizes[dim] *= d;
  const int64_t skipped = first - first_place * d;
  return b.SliceInDim(b.Reshape(b.Concatenate(parts, dim + 1), phase.sizes), dim,
                      {skipped, skipped + c.sizes[dim]});
}

}  // namespace

void Renumber(DimSpan order, std::initializer_list<int64_t*> single, Dims& spatial) {
  const Dims positions = InversePermutation(order);
  for (int64_t* dim : single) *dim = positions[*dim];
  spatial = Pick(positions, spatial);
}

Dims TakeReversals(PendingConvolution& c) {
  Dims reversed;
  for (size_t i = 0; i < c.window.size(); ++i) {
    if (std::exchange(c.window[i].reversed, false)) reversed.push_back(c.dims.kernel_spatial[i]);
  }
  return reversed;
}

Instruction* AddConvolution(PendingConvolution c, Builder& b) {
  Instruction convolution(Opcode::kConvolution, Shape(c.type(), c.sizes), {c.input, c.filter});
  convolution.mutable_attributes().convolution = std::move(c.dims);
  convolution.mutable_attributes().window = std::move(c.window);
  return b.Add(std::move(convolution));
}

Instruction* AddOnPaddedInput(PendingConvolution c, Builder& b) {
  std::vector<PadDim> padding(c.sizes.size());
  for (size_t i = 0; i < c.window.size(); ++i) {
    WindowDim& w = c.window[i];
    padding[c.dims.input_spatial[i]] = {w.pad_low, w.pad_high, w.base_dilation - 1};
    w = {.size = w.size, .stride = w.stride, .window_dilation = w.window_dilation};
  }
  c.input = b.Pad(c.input, b.Int(c.input->type(), 0), padding);
  return AddConvolution(std::move(c), b);
}

// With the input dilated by d, the outputs at p, p + d, ... meet it only at every d-th tap.
Instruction* BuildByPhases(const PendingConvolution& c, size_t spatial, Builder& b) {
  if (spatial == c.window.size()) return c.add(c, b);
  const WindowDim& w = c.window[spatial];
  const int64_t d = w.base_dilation;
  const int64_t dim = c.dims.output_spatial[spatial];
  // Far more phases than outputs would be mostly computed in vain.
  if (d == 1 || d > 2 * c.sizes[dim] || spatial > 2 || w.stride != 1 || w.window_dilation != 1 ||
      Product(c.sizes) == 0 || c.input->shape.element_count() == 0) {
    return BuildByPhases(c, spatial + 1, b);
  }
  if (d > c.max_phases || w.pad_low < 0 || w.pad_high < 0)
    return BuildWithPhasesAsFeatures(c, spatial, b);
  PendingConvolution phase = c;
  phase.sizes[dim] = (c.sizes[dim] + d - 1) / d;
  Dims spaced = phase.sizes;
  spaced.insert(spaced.begin() + dim + 1, 1);
  std::vector<Instruction*> phases;
  for (int64_t p = 0; p < d; ++p) {
    const int64_t first_tap = ((w.pad_low - p) % d + d) % d;
    if (first_tap >= w.size) {
      phases.push_back(b.FullInt(Shape(c.type(), spaced), 0));
      continue;
    }
    const int64_t taps = (w.size - first_tap + d - 1) / d;
    const int64_t low = (w.pad_low - p - first_tap) / d;
    const int64_t length = c.input->shape.dim(c.dims.input_spatial[spatial]);
    phase.filter = b.SliceInDim(c.filter, c.dims.kernel_spatial[spatial], {first_tap, w.size, d});
    phase.window[spatial] = {
        .size = taps, .pad_low = low, .pad_high = phase.sizes[dim] + taps - 1 - length - low};
    phases.push_back(b.Reshape(BuildByPhases(phase, spatial + 1, b), spaced));
  }
  phase.sizes[dim] *= d;
  return b.SliceInDim(b.Reshape(b.Concatenate(phases, dim + 1), phase.sizes), dim,
                      {0, c.sizes[dim]});
}

// (a + bi)(c + di) = (ac - bd) + (ad + bc)i
Instruction* BuildByParts(const PendingConvolution& c, Builder& b) {
  auto product = [&](Opcode input_part, Opcode filter_part) {
    PendingConvolution part = c;
    part.input = b.Unary(input_part, c.input);
    part.filter = b.Unary(filter_part, c.filter);
    return Term{&b, BuildByPhases(part, 0, b)};
  };
  const Term real = product(Opcode::kReal, Opcode::kReal) - product(Opcode::kImag, Opcode::kImag);
  return real.Apply(Opcode::kComplex,
                    product(Opcode::kReal, Opcode::kImag) + product(Opcode::kImag, Opcode::kReal));
}

Instruction* PadBeforehand(const Instruction& convolution, Builder& b) {
  PendingConvolution c = {convolution.operand(0), convolution.operand(1),
                          convolution.attributes().convolution, convolution.attributes().window,
                          convolution.shape.dims()};
  auto is_plain = [](const WindowDim& w) {
    return w.pad_low == 0 && w.pad_high == 0 && w.base_dilation == 1;
  };
  if (std::ranges::all_of(c.window, is_plain) || c.input->shape.element_count() == 0 ||
      c.input->type() != convolution.type() || c.filter->type() != convolution.type()) {
    return nullptr;
  }
  c.filter = b.Reverse(c.filter, TakeReversals(c));
  return BuildByPhases(c, 0, b);
}

}  // namespace hlod
