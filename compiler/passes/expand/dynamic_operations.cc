#include "compiler/passes/expand/dynamic_operations.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/rewrite/patterns.h"

namespace hlod {
namespace {

using enum Opcode;
using Result = absl::StatusOr<Padded>;

constexpr ElementType kS32 = ElementType::kS32;
constexpr ElementType kS64 = ElementType::kS64;

bool AnyDynamic(const RealSizes& sizes, DimSpan dims) {
  return std::ranges::any_of(dims, [&](int64_t dim) { return sizes[dim] != nullptr; });
}

RealSizes PickSizes(const RealSizes& sizes, DimSpan dims) {
  RealSizes picked;
  for (const int64_t dim : dims) picked.push_back(sizes[dim]);
  return picked;
}

// Sizes and indices are computed in s64, where none can overflow.
class Padder {
 public:
  Padder(const Instruction& instruction, absl::Span<const Padded> operands, Builder& builder,
         Module& module)
      : x_(instruction), operands_(operands), b_(builder), module_(module) {
    for (const Padded& operand : operands) values_.push_back(operand.value);
    if (!operands.empty()) sizes_ = operands[0].Sizes();
  }

  Result Run() {
    const int64_t count = x_.operand_count();
    switch (x_.opcode) {
      case kGetDimensionSize:
        return Padded::Of(SizeOrBound(b_, sizes_[x_.dimensions[0]], Bound(x_.dimensions[0])));
      case kSetDimensionSize:
        sizes_[x_.dimensions[0]] = Declared(x_.dimensions[0], values_[1]);
        return Padded::Of(values_[0], {sizes_});
      case kDynamicReshape: {
        RealSizes sizes;
        for (int64_t dim = 0; dim + 1 < count; ++dim)
          sizes.push_back(Declared(dim, values_[dim + 1]));
        return Reshaped(sizes);
      }
      case kReshape:
        return Reshape();
      case kBitcastConvert:
        if (sizes_.size() > x_.shape.rank() && sizes_.back() != nullptr) break;
        sizes_.resize(x_.shape.rank());
        return Built(sizes_);
      case kBroadcast: {
        RealSizes sizes(x_.shape.rank());
        for (size_t i = 0; i < sizes_.size(); ++i) sizes[x_.dimensions[i]] = sizes_[i];
        return Built(sizes);
      }
      case kTranspose:
        return Built(PickSizes(sizes_, x_.dimensions));
      case kReverse:
        return Reverse();
      case kSlice:
        return Slice();
      case kPad:
        return Pad();
      case kConcatenate:
        return Concatenate();
      case kDynamicSlice:
        return DynamicSlice();
      case kDynamicUpdateSlice:
        return DynamicUpdateSlice();
      case kGather:
        return Gather();
      case kScatter:
        return Scatter();
      case kReduce:
        return Reduce();
      case kReduceWindow:
        return ReduceWindow();
      case kSort:
        return Sort();
      case kTopk:
        return Topk();
      case kDot:
        return Dot();
      case kConvolution:
        return Convolution();
      default:
        if (IsElementwise(x_.opcode) || x_.opcode == kMap) return Built(CommonSizes(0, count));
    }
    return Unsupported("a dynamic dimension");
  }

 private:
  absl::Status Unsupported(std::string_view what) const {
    return absl::UnimplementedError(
        absl::StrCat(x_.name, ": ", NameOf(x_.opcode), " does not support ", what));
  }

  int64_t Bound(int64_t dim) const { return values_[0]->shape.dim(dim); }

  // The operation on `values_`, with these sizes for each array that it gives.
  Padded Built(const RealSizes& sizes) {
    Instruction* value = b_.Clone(x_, values_, WithoutDynamicDimensions(x_.shape));
    return Padded::Of(value, std::vector(x_.shape.leaf_count(), sizes));
  }

  // Of operands that must agree.
  RealSizes CommonSizes(int64_t first, int64_t count) const {
    RealSizes common;
    for (const Padded& operand : operands_.subspan(first, count)) {
      const RealSizes sizes = operand.Sizes();
      common.resize(std::max(common.size(), sizes.size()));
      for (size_t dim = 0; dim < sizes.size(); ++dim) {
        if (common[dim] == nullptr) common[dim] = sizes[dim];
      }
    }
    return common;
  }

  // A size that the client gave for a dimension of the result.
  Instruction* Declared(int64_t dim, Instruction* size) {
    const bool is_bound = IsSplatOf(size, static_cast<double>(x_.shape.dim(dim)));
    return is_bound ? nullptr : ClampSize(b_, size, x_.shape.dim(dim));
  }

  Instruction* Wide(Instruction* size, int64_t bound) {
    return size == nullptr ? b_.Int(kS64, bound) : b_.Convert(size, kS64);
  }
  Instruction* With(Opcode opcode, Instruction* a, int64_t number) {
    return b_.Binary(opcode, a, b_.Int(a->type(), number));
  }
  Instruction* Narrow(Instruction* size, int64_t bound) {
    return b_.Convert(ClampSize(b_, size, bound), kS32);
  }
  Instruction* AsIndex(Instruction* index) {
    return b_.Convert(index->type() == ElementType::kU64 ? With(kMinimum, index, INT64_MAX) : index,
                      kS64);
  }

  // A start within the real size. The operation itself raises a negative one to zero.
  Instruction* LimitStart(Instruction* start, Instruction* size, Instruction* extent) {
    return b_.Binary(kMinimum, AsIndex(start), b_.Binary(kSubtract, size, extent));
  }

  // The size of a dimension after it is dilated and padded.
  Instruction* Spread(Instruction* size, int64_t gap, int64_t padding) {
    Instruction* wide = b_.Convert(size, kS64);
    Instruction* gaps = With(kMultiply, With(kMaximum, With(kSubtract, wide, 1), 0), gap);
    return With(kAdd, b_.Binary(kAdd, wide, gaps), padding);
  }

  Instruction* WindowPlaces(Instruction* size, const WindowDim& w, int64_t bound) {
    if (size == nullptr) return nullptr;
    const int64_t span = (w.size - 1) * w.window_dilation + 1;
    Instruction* room = Spread(size, w.base_dilation - 1, w.pad_low + w.pad_high - span + w.stride);
    return Narrow(With(kDivide, room, w.stride), bound);
  }

  // True within the real sizes of `dims`; null if none of them is dynamic.
  Instruction* IsReal(const Dims& bounds, const RealSizes& sizes, DimSpan dims) {
    Instruction* real = nullptr;
    for (const int64_t dim : dims) {
      if (sizes[dim] == nullptr) continue;
      Instruction* within = b_.Compare(Direction::kLt, b_.Iota({kS32, bounds}, dim), sizes[dim]);
      real = real == nullptr ? within : b_.Binary(kAnd, real, within);
    }
    return real;
  }

  void Mask(int64_t operand, const RealSizes& sizes, DimSpan dims, Instruction* filler) {
    Instruction* real = IsReal(values_[operand]->shape.dims(), sizes, dims);
    if (real != nullptr) values_[operand] = b_.Select(real, values_[operand], filler);
  }
  void MaskWithZeros(int64_t operand, const RealSizes& sizes, DimSpan dims) {
    Mask(operand, sizes, dims, b_.Int(values_[operand]->type(), 0));
  }

  // A reshape regroups runs of dimensions that have as many elements on both sides. In a run with a
  // dynamic dimension, the one that the result declares dynamic takes up what the others leave.
  Result Reshape() {
    const Shape& from = values_[0]->shape;
    const Shape& to = x_.shape;
    RealSizes sizes(to.rank());
    if (to.element_count() == 0) return Built(sizes);
    int64_t i = 0;
    int64_t j = 0;
    auto is_unit = [&](int64_t dim) { return from.dim(dim) == 1 && sizes_[dim] == nullptr; };
    while (true) {
      while (i < from.rank() && is_unit(i)) ++i;
      while (j < to.rank() && to.dim(j) == 1 && !to.is_dynamic(j)) ++j;
      if (i == from.rank()) break;
      if (j == to.rank()) return Unsupported("dropping a dynamic dimension");
      Dims inputs = {i++};
      Dims outputs = {j++};
      while (true) {
        const int64_t surplus =
            Product(Pick(from.dims(), inputs)) - Product(Pick(to.dims(), outputs));
        if (surplus == 0) break;
        if (surplus < 0) inputs.push_back(i++);
        if (surplus > 0) outputs.push_back(j++);
      }
      if (!AnyDynamic(sizes_, inputs)) continue;
      Dims open;
      for (const int64_t dim : outputs) {
        if (to.is_dynamic(dim) || outputs.size() == 1) open.push_back(dim);
      }
      if (open.size() != 1) return Unsupported("a split whose sizes are open; use dynamic-reshape");
      Instruction* count = b_.Int(kS64, 1);
      for (const int64_t dim : inputs)
        count = b_.Binary(kMultiply, count, Wide(sizes_[dim], Bound(dim)));
      const int64_t bound = to.dim(open[0]);
      sizes[open[0]] =
          Narrow(With(kDivide, count, Product(Pick(to.dims(), outputs)) / bound), bound);
    }
    return Reshaped(sizes);
  }

  // The real elements, in row-major order, under other real sizes.
  Padded Reshaped(const RealSizes& sizes) {
    Instruction* source = values_[0];
    const Dims& bounds = x_.shape.dims();
    auto is_dense = [](const RealSizes& real) {
      return real.size() < 2 || !AnyDynamic(real, Sequence(std::ssize(real) - 1, 1));
    };
    if ((is_dense(sizes_) && is_dense(sizes)) || x_.shape.element_count() == 0) {
      return Padded::Of(b_.Reshape(source, bounds), {sizes});
    }
    Instruction* place = b_.FullInt({kS64, bounds}, 0);
    for (int64_t dim = 0; dim < std::ssize(bounds); ++dim) {
      place = b_.Binary(kAdd, b_.Binary(kMultiply, place, Wide(sizes[dim], bounds[dim])),
                        b_.Iota({kS64, bounds}, dim));
    }
    const Dims strides = RowMajorStrides(source->shape.dims());
    Instruction* position = b_.FullInt({kS64, bounds}, 0);
    for (int64_t dim = source->shape.rank() - 1; dim >= 0; --dim) {
      Instruction* size = With(kMaximum, Wide(sizes_[dim], Bound(dim)), 1);
      Instruction* offset = With(kMultiply, b_.Binary(kRemainder, place, size), strides[dim]);
      position = b_.Binary(kAdd, position, offset);
      place = b_.Binary(kDivide, place, size);
    }
    Instruction gather(kGather, {source->type(), bounds},
                       {b_.Reshape(source, {source->shape.element_count()}), position});
    gather.mutable_attributes().sizes = {1};
    gather.mutable_attributes().indexing = {
        .collapsed = {0}, .index_map = {0}, .index_vector_dim = std::ssize(bounds)};
    return Padded::Of(b_.Add(std::move(gather)), {sizes});
  }

  // Reversing moves the padding to the front, from where it is shifted out.
  Padded Reverse() {
    Instruction* reversed = Built(sizes_).value;
    std::vector<PadDim> padding(sizes_.size());
    Instruction::List starts(sizes_.size(), b_.Int(kS32, 0));
    for (const int64_t dim : x_.dimensions) {
      if (sizes_[dim] == nullptr) continue;
      padding[dim].high = Bound(dim);
      starts[dim] = b_.Binary(kSubtract, b_.Int(kS32, Bound(dim)), sizes_[dim]);
    }
    Instruction* longer = b_.Pad(reversed, b_.Int(x_.type(), 0), padding);
    return Padded::Of(b_.DynamicSlice(longer, starts, x_.shape.dims()), {sizes_});
  }

  Padded Slice() {
    for (int64_t dim = 0; dim < x_.shape.rank(); ++dim) {
      if (!x_.shape.is_dynamic(dim)) sizes_[dim] = nullptr;
      if (sizes_[dim] == nullptr) continue;
      const SliceDim& slice = x_.attributes().slice[dim];
      Instruction* length = With(kAdd, Wide(sizes_[dim], 0), slice.stride - 1 - slice.start);
      sizes_[dim] = Narrow(With(kDivide, length, slice.stride), x_.shape.dim(dim));
    }
    return Built(sizes_);
  }

  Padded Pad() {
    Mask(0, sizes_, Sequence(x_.shape.rank()), values_[1]);
    for (int64_t dim = 0; dim < x_.shape.rank(); ++dim) {
      if (sizes_[dim] == nullptr) continue;
      const PadDim& pad = x_.attributes().padding[dim];
      sizes_[dim] =
          Narrow(Spread(sizes_[dim], pad.interior, pad.low + pad.high), x_.shape.dim(dim));
    }
    return Built(sizes_);
  }

  // Each part is written over the padding of the one before it.
  Padded Concatenate() {
    const int64_t dim = x_.dimensions[0];
    RealSizes sizes = CommonSizes(0, x_.operand_count());
    if (sizes[dim] == nullptr) return Built(sizes);
    Instruction* joined = b_.FullInt(x_.shape, 0);
    Instruction::List starts(sizes.size(), b_.Int(kS64, 0));
    for (const Padded& part : operands_) {
      joined = b_.DynamicUpdateSlice(joined, part.value, starts);
      starts[dim] =
          b_.Binary(kAdd, starts[dim], Wide(part.Sizes()[dim], part.value->shape.dim(dim)));
    }
    sizes[dim] = Narrow(starts[dim], x_.shape.dim(dim));
    return Padded::Of(joined, {sizes});
  }

  Padded DynamicSlice() {
    for (int64_t dim = 0; dim < x_.shape.rank(); ++dim) {
      if (sizes_[dim] == nullptr || x_.shape.dim(dim) == Bound(dim)) continue;
      values_[dim + 1] =
          LimitStart(values_[dim + 1], Wide(sizes_[dim], 0), b_.Int(kS64, x_.shape.dim(dim)));
      sizes_[dim] = nullptr;
    }
    return Built(sizes_);
  }

  // An update's padding may reach past the operand's bound, and must leave what is there.
  Padded DynamicUpdateSlice() {
    const RealSizes update_sizes = operands_[1].Sizes();
    const Dims extents = values_[1]->shape.dims();
    std::vector<PadDim> margin(extents.size());
    std::vector<SliceDim> whole;
    for (int64_t dim = 0; dim < x_.shape.rank(); ++dim) {
      whole.push_back({0, Bound(dim), 1});
      if (update_sizes[dim] != nullptr) margin[dim].high = extents[dim];
      if (sizes_[dim] == nullptr && update_sizes[dim] == nullptr) continue;
      values_[dim + 2] = LimitStart(values_[dim + 2], Wide(sizes_[dim], Bound(dim)),
                                    Wide(update_sizes[dim], extents[dim]));
    }
    if (operands_[1].sizes.empty()) return Built(sizes_);
    const Builder::Operands starts = Builder::Operands(values_).subspan(2);
    Instruction* larger = b_.Pad(values_[0], b_.Int(x_.type(), 0), margin);
    Mask(1, update_sizes, Sequence(x_.shape.rank()), b_.DynamicSlice(larger, starts, extents));
    return Padded::Of(b_.Slice(b_.DynamicUpdateSlice(larger, values_[1], starts), whole), {sizes_});
  }

  Result Gather() {
    const IndexingDims& dims = x_.attributes().indexing;
    const Dims& extents = x_.attributes().sizes;
    const Shape indices = values_[1]->shape;
    const RealSizes index_sizes = operands_[1].Sizes();
    const bool has_vectors = dims.index_vector_dim < indices.rank();
    if (has_vectors && index_sizes[dims.index_vector_dim] != nullptr) {
      return Unsupported("a dynamic index vector");
    }
    if (AnyDynamic(sizes_, dims.index_map)) {
      Instruction::List limits;
      for (const int64_t dim : dims.index_map) {
        Instruction* limit = With(kSubtract, Wide(sizes_[dim], Bound(dim)), extents[dim]);
        limits.push_back(has_vectors ? b_.Reshape(limit, {1}) : limit);
      }
      Instruction* limit = b_.Broadcast(b_.Concatenate(limits, 0), indices.dims(),
                                        has_vectors ? Dims{dims.index_vector_dim} : Dims{});
      values_[1] = b_.Binary(kMinimum, AsIndex(values_[1]), limit);
    }
    RealSizes sizes = PickSizes(index_sizes, OtherDims(indices.rank(), {dims.index_vector_dim}));
    const Dims kept = OtherDims(std::ssize(sizes_), Join(dims.collapsed, dims.operand_batching));
    for (size_t i = 0; i < kept.size(); ++i) {
      const bool is_whole = extents[kept[i]] == Bound(kept[i]);
      sizes.insert(sizes.begin() + dims.window[i], is_whole ? sizes_[kept[i]] : nullptr);
    }
    return Built(sizes);
  }

  // Indices in the padding are put out of range, so that their updates are dropped.
  Result Scatter() {
    const int64_t count = x_.operand_count() / 2;
    const IndexingDims& dims = x_.attributes().indexing;
    const RealSizes sizes = CommonSizes(0, count);
    const RealSizes update_sizes = CommonSizes(count + 1, count);
    const Dims kept = OtherDims(std::ssize(sizes), Join(dims.collapsed, dims.operand_batching));
    for (size_t i = 0; i < kept.size(); ++i) {
      const int64_t extent = values_.back()->shape.dim(dims.window[i]);
      const bool spans = extent == Bound(kept[i]) && sizes[kept[i]] != nullptr;
      const bool may_straddle = sizes[kept[i]] != nullptr && extent > 1 &&
                                std::ranges::count(dims.index_map, kept[i]) > 0;
      if (may_straddle || (update_sizes[dims.window[i]] != nullptr && !spans)) {
        return Unsupported("a window that covers part of a dynamic dimension");
      }
    }
    RealSizes index_sizes = operands_[count].Sizes();
    const Dims batch = OtherDims(std::ssize(index_sizes), {dims.index_vector_dim});
    const Dims update_batch = OtherDims(std::ssize(update_sizes), dims.window);
    for (size_t i = 0; i < batch.size(); ++i) {
      if (index_sizes[batch[i]] == nullptr) index_sizes[batch[i]] = update_sizes[update_batch[i]];
    }
    if (AnyDynamic(index_sizes, OtherDims(std::ssize(index_sizes), batch)) ||
        (dims.index_map.empty() && AnyDynamic(index_sizes, batch))) {
      return Unsupported("a dynamic or empty index vector");
    }
    values_[count] = AsIndex(values_[count]);
    Mask(count, index_sizes, batch, b_.Int(kS64, -1));
    Padded result = Built(sizes);
    result.value->mutable_attributes().indexing.unique_indices = false;
    result.value->mutable_attributes().indexing.indices_are_sorted = false;
    return result;
  }

  // XLA may fold in the initial value any number of times, but an identity is safer.
  Padded Reduce() {
    const int64_t count = x_.operand_count() / 2;
    const RealSizes sizes = CommonSizes(0, count);
    const std::optional<Opcode> opcode = AsCommutativeReducer(*x_.called[0]);
    const std::optional<Literal> identity = opcode ? IdentityOf(*opcode, x_.type()) : std::nullopt;
    for (int64_t i = 0; i < count; ++i) {
      Mask(i, sizes, x_.dimensions, identity ? b_.Constant(*identity) : values_[count + i]);
    }
    return Built(PickSizes(sizes, OtherDims(std::ssize(sizes), x_.dimensions)));
  }

  Padded ReduceWindow() {
    const int64_t count = x_.operand_count() / 2;
    RealSizes sizes = CommonSizes(0, count);
    const Shape& result = count == 1 ? x_.shape : x_.shape.element(0);
    for (int64_t i = 0; i < count; ++i) Mask(i, sizes, Sequence(result.rank()), values_[count + i]);
    for (int64_t dim = 0; dim < result.rank(); ++dim) {
      sizes[dim] = WindowPlaces(sizes[dim], x_.attributes().window[dim], result.dim(dim));
    }
    return Built(sizes);
  }

  // One more operand tells the real elements, which go before the padding.
  Padded Sort() {
    const int64_t count = x_.operand_count();
    const RealSizes sizes = CommonSizes(0, count);
    Instruction* real = IsReal(values_[0]->shape.dims(), sizes, x_.dimensions);
    if (real == nullptr) return Built(sizes);
    values_.push_back(real);

    Computation* comparator = module_.AddCopyOf(*x_.called[0]);
    Builder inner(*comparator);
    Instruction* left_is_real = inner.Parameter(2 * count, Shape::Scalar(ElementType::kPred));
    Instruction* right_is_real = inner.Parameter(2 * count + 1, left_is_real->shape);
    comparator->set_root(
        inner.Binary(kAnd, left_is_real,
                     inner.Binary(kOr, inner.Unary(kNot, right_is_real), comparator->root())));

    std::vector<Shape> shapes;
    for (const Instruction* value : values_) shapes.push_back(value->shape);
    Instruction* sorted = b_.Clone(x_, values_, Shape::Tuple(std::move(shapes)));
    sorted->called = {comparator};
    return Padded::Of(b_.FromLeaves(x_.shape, b_.Leaves(sorted)), std::vector(count, sizes));
  }

  // The padding gets the last value of the total order, and loses ties by its higher indices.
  Padded Topk() {
    const ElementType type = values_[0]->type();
    const bool largest = x_.attributes().largest;
    Literal last = largest ? Literal::Lowest(type) : Literal::Highest(type);
    const FloatSpecials specials = InfoOf(type).specials;
    if (IsFloat(type) && specials == FloatSpecials::kNanNegativeZero) {
      if (largest) last.SetBits(0, uint64_t{1} << (BitWidth(type) - 1));
    } else if (IsFloat(type) && specials == FloatSpecials::kExponentOnly) {
      if (!largest) last.SetBits(0, LowBits(~uint64_t{0}, BitWidth(type)));
    } else if (IsFloat(type)) {
      last.SetBits(0, LowBits(~uint64_t{0}, BitWidth(type) - (largest ? 0 : 1)));
    }
    Mask(0, sizes_, {std::ssize(sizes_) - 1}, b_.Constant(last));
    const bool is_dynamic = x_.shape.element(0).is_dynamic(std::ssize(sizes_) - 1);
    Instruction*& size = sizes_.back();
    size = size != nullptr && is_dynamic ? With(kMinimum, size, x_.attributes().k) : nullptr;
    return Built(sizes_);
  }

  // Both sides are masked, as the padding of either may hold a NaN.
  Padded Dot() {
    const DotDims& dims = x_.attributes().dot;
    RealSizes& lhs = sizes_;
    RealSizes rhs = operands_[1].Sizes();
    const Dims lhs_paired = Join(dims.lhs_batch, dims.lhs_contracting);
    const Dims rhs_paired = Join(dims.rhs_batch, dims.rhs_contracting);
    for (size_t i = 0; i < lhs_paired.size(); ++i) Agree(lhs[lhs_paired[i]], rhs[rhs_paired[i]]);
    MaskWithZeros(0, lhs, dims.lhs_contracting);
    MaskWithZeros(1, rhs, dims.rhs_contracting);
    RealSizes sizes = PickSizes(lhs, Join(dims.lhs_batch, OtherDims(std::ssize(lhs), lhs_paired)));
    for (const int64_t dim : OtherDims(std::ssize(rhs), rhs_paired)) sizes.push_back(rhs[dim]);
    return Built(sizes);
  }

  Result Convolution() {
    const ConvolutionDims& dims = x_.attributes().convolution;
    RealSizes kernel = operands_[1].Sizes();
    const bool has_dynamic_features =
        sizes_[dims.input_feature] != nullptr ||
        AnyDynamic(kernel, {dims.kernel_input_feature, dims.kernel_output_feature});
    if (AnyDynamic(kernel, dims.kernel_spatial)) return Unsupported("a dynamic window");
    if ((dims.batch_groups * dims.feature_groups > 1 && has_dynamic_features) ||
        (dims.batch_groups > 1 && sizes_[dims.input_batch] != nullptr)) {
      return Unsupported("groups within a dynamic dimension");
    }
    Agree(sizes_[dims.input_feature], kernel[dims.kernel_input_feature]);
    MaskWithZeros(0, sizes_, Join({dims.input_feature}, dims.input_spatial));
    MaskWithZeros(1, kernel, {dims.kernel_input_feature});
    RealSizes sizes(sizes_.size());
    sizes[dims.output_batch] = sizes_[dims.input_batch];
    sizes[dims.output_feature] = kernel[dims.kernel_output_feature];
    for (size_t i = 0; i < dims.output_spatial.size(); ++i) {
      const int64_t dim = dims.output_spatial[i];
      sizes[dim] =
          WindowPlaces(sizes_[dims.input_spatial[i]], x_.attributes().window[i], x_.shape.dim(dim));
    }
    return Built(sizes);
  }

  static void Agree(Instruction*& a, Instruction*& b) { a = b = a != nullptr ? a : b; }

  const Instruction& x_;
  absl::Span<const Padded> operands_;
  Builder& b_;
  Module& module_;
  Instruction::List values_;  // The operands, as they are masked or limited.
  RealSizes sizes_;           // Of the first operand.
};

}  // namespace

Padded Padded::Of(Instruction* value, std::vector<RealSizes> sizes) {
  auto is_dynamic = [](const RealSizes& leaf) {
    return AnyDynamic(leaf, Sequence(std::ssize(leaf)));
  };
  if (std::ranges::none_of(sizes, is_dynamic)) sizes.clear();
  return {value, std::move(sizes)};
}

Shape WithoutDynamicDimensions(const Shape& shape) {
  if (shape.is_static()) return shape;
  if (shape.is_array()) return {shape.type(), shape.dims()};
  std::vector<Shape> elements;
  for (const Shape& each : shape.elements()) elements.push_back(WithoutDynamicDimensions(each));
  return Shape::Tuple(std::move(elements));
}

Instruction* SizeOrBound(Builder& builder, Instruction* size, int64_t bound) {
  return size != nullptr ? size : builder.Int(kS32, bound);
}

Instruction* ClampSize(Builder& builder, Instruction* size, int64_t bound) {
  Instruction* highest = builder.Int(size->type(), std::min<int64_t>(bound, INT32_MAX));
  return builder.Add(kClamp, size->shape, {builder.Int(size->type(), 0), size, highest});
}

absl::StatusOr<Padded> ApplyToPadded(const Instruction& instruction,
                                     absl::Span<const Padded> operands, Builder& builder,
                                     Module& module) {
  return Padder(instruction, operands, builder, module).Run();
}

}  // namespace hlod
