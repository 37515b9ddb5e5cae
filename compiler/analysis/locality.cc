#include "compiler/analysis/locality.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "compiler/analysis/library_calls.h"
#include "compiler/analysis/matrix_product.h"
#include "compiler/analysis/stage.h"
#include "compiler/rewrite/patterns.h"

namespace hlod {
namespace {

constexpr int64_t kUnrelated = -1;

Dims GatherIndexDims(const Instruction& gather) {
  const IndexingDims& indexing = gather.attributes().indexing;
  Dims map(gather.shape.rank(), kUnrelated);
  int64_t next = 0;
  for (int64_t dim : OtherDims(gather.shape.rank(), indexing.window)) {
    if (next == indexing.index_vector_dim) ++next;
    map[dim] = next++;
  }
  return map;
}

// For each dimension of the result, the operand's dimension that is read at the same coordinate,
// provided that the two are equally long.
Dims MatchingDims(const Instruction& instruction, int64_t operand) {
  const Attributes& attributes = instruction.attributes();
  const int64_t rank = std::ssize(LeafSizes(instruction));
  const int64_t operand_rank = instruction.operand(operand)->shape.rank();
  Dims map = Sequence(rank);
  auto keep_if = [&](auto&& keeps) {
    for (int64_t dim = 0; dim < rank; ++dim) map[dim] = keeps(dim) ? dim : kUnrelated;
    return map;
  };
  switch (instruction.opcode) {
    case Opcode::kBroadcast:
      std::ranges::fill(map, kUnrelated);
      for (int64_t dim = 0; dim < operand_rank; ++dim) map[instruction.dimensions[dim]] = dim;
      return map;
    case Opcode::kTranspose:
      return instruction.dimensions;
    case Opcode::kReduce:
      return OtherDims(operand_rank, instruction.dimensions);
    case Opcode::kBitcastConvert:
    case Opcode::kDynamicSlice:
    case Opcode::kMap:
    case Opcode::kSlice:
      return map;
    case Opcode::kConcatenate:
    case Opcode::kReverse:
      return keep_if(
          [&](int64_t dim) { return std::ranges::count(instruction.dimensions, dim) == 0; });
    case Opcode::kPad:
      return keep_if([&](int64_t dim) { return attributes.padding[dim] == PadDim{}; });
    case Opcode::kReduceWindow:
      return keep_if([&](int64_t dim) { return attributes.window[dim] == WindowDim{}; });
    case Opcode::kGather: {
      map = GatherIndexDims(instruction);
      if (operand == 1) return map;
      const Dims& batching = attributes.indexing.indices_batching;
      for (int64_t& dim : map) {
        const auto* at = std::ranges::find(batching, dim);
        dim = at == batching.end() ? kUnrelated
                                   : attributes.indexing.operand_batching[at - batching.begin()];
      }
      return map;
    }
    case Opcode::kDot: {
      const DotDims& dot = attributes.dot;
      if (operand == 1) return dot.rhs_batch;
      return Join(dot.lhs_batch, OtherDims(operand_rank, Join(dot.lhs_batch, dot.lhs_contracting)));
    }
    default:
      return {};
  }
}

// The product of the leading dimensions that the result and the operand have in common.
int64_t CommonRows(const Instruction& instruction, int64_t operand) {
  const Shape& source = instruction.operand(operand)->shape;
  if (!source.is_array() || source.rank() == 0) return 1;
  const Dims& sizes = LeafSizes(instruction);
  const Dims map = MatchingDims(instruction, operand);
  int64_t rows = 1;
  int64_t next = 0;
  for (size_t dim = 0; dim < map.size(); ++dim) {
    if (sizes[dim] == 1) continue;
    while (next < source.rank() && source.dim(next) == 1) ++next;
    if (next == source.rank() || map[dim] != next || source.dim(next) != sizes[dim]) break;
    rows *= sizes[dim];
    ++next;
  }
  return std::max<int64_t>(rows, 1);
}

bool KeepsPositions(const Instruction& instruction, const Instruction& operand) {
  switch (instruction.opcode) {
    case Opcode::kGetTupleElement:
    case Opcode::kReshape:
      return true;
    case Opcode::kBitcastConvert:
      return operand.shape.rank() == instruction.shape.rank();
    default:
      return IsElementwise(instruction.opcode) && operand.shape.rank() == instruction.shape.rank();
  }
}

Locality LocalityOfStage(const Instruction& fusion) {
  const Computation& fused = *fusion.called[0];
  const Stage stage = AnalyzeStage(fused);
  Locality locality = {.parts = 1,
                       .operand_parts = std::vector<int64_t>(fusion.operands.size(), 1)};
  if (stage.kind == StageKind::kUpdate) return locality;

  std::vector<int64_t> parts(fused.size());  // The gcd over all paths, so 0 before the first.
  locality.parts = 0;
  for (const Instruction* output : stage.outputs) {
    parts[output->id] = output->shape.element_count();
    locality.parts = std::gcd(locality.parts, parts[output->id]);
  }
  // An output as large as a reduction's input follows the parts of its result only in leading rows.
  for (const Instruction* hero : stage.heroes) {
    locality.parts = std::gcd(locality.parts, CommonRows(*hero, 0));
  }
  locality.parts = std::max<int64_t>(locality.parts, 1);

  for (const Instruction* each : std::views::reverse(fused.instructions())) {
    if (each->opcode == Opcode::kTuple) continue;
    const int64_t own = parts[each->id];
    if (each->opcode == Opcode::kParameter) {
      locality.operand_parts[each->number] = std::max<int64_t>(own, 1);
    }
    for (int64_t i = 0; i < each->operand_count(); ++i) {
      const Instruction* operand = each->operand(i);
      const int64_t rows = KeepsPositions(*each, *operand) ? own : CommonRows(*each, i);
      parts[operand->id] = std::gcd(parts[operand->id], std::gcd(own, rows));
    }
  }
  return locality;
}

// A row of the result reads one image of the input.
Locality LocalityOfConvolution(const Instruction& convolution) {
  const ConvolutionDims& dims = convolution.attributes().convolution;
  if (dims.feature_groups * dims.batch_groups > 1) return {1, {1, 1}};
  const bool by_image = dims.input_batch == 0 && dims.output_batch == 0;
  return {AsMatrixProduct(convolution)->rows(), {by_image ? convolution.shape.dim(0) : 1, 1}};
}

Locality LocalityOfDot(const Instruction& dot) {
  const Dims rows = MatchingDims(dot, 0);
  return {std::max<int64_t>(Product(Pick(dot.operand(0)->shape.dims(), rows)), 1),
          {CommonRows(dot, 0), CommonRows(dot, 1)}};
}

// Whether a reducing stage reads each element of the operand only while it takes the term at that
// position, and not for its initial values or its results.
bool IsReadWithItsTerm(const Computation& fused, const Stage& stage, int64_t operand) {
  const int64_t terms = stage.heroes[0]->operand(0)->shape.element_count();
  std::vector<bool> is_read_elsewhere(fused.size());
  for (const Instruction* output : stage.outputs)
    is_read_elsewhere[output->id] = output->shape.element_count() != terms;
  for (const Instruction* each : std::views::reverse(fused.instructions())) {
    if (each->opcode == Opcode::kTuple) continue;
    const bool is_hero = std::ranges::count(stage.heroes, each) > 0;
    for (int64_t i = 0; i < each->operand_count(); ++i) {
      if (is_hero ? 2 * i >= each->operand_count()
                  : is_read_elsewhere[each->id] || !KeepsPositions(*each, *each->operand(i))) {
        is_read_elsewhere[each->operand(i)->id] = true;
      }
    }
  }
  return !is_read_elsewhere[fused.Parameters()[operand]->id];
}

// Tiles run side by side, so every reader must keep to its own tile, and be done before the writer.
bool TiledFusionCanShare(const Instruction& fusion, int64_t operand, int64_t result_leaf) {
  const Computation& fused = *fusion.called[0];
  const Instruction* output = StripReshapes(OutputsOf(fused)[result_leaf]);
  const Instruction* writer = ProducerOf(output);
  for (const Instruction* reader : fused.instructions()) {
    if (reader != ProducerOf(reader) || reader->opcode == Opcode::kTuple) continue;
    for (int64_t i = 0; i < reader->operand_count(); ++i) {
      const Instruction* source = ProducerOf(reader->operand(i));
      if (source->opcode != Opcode::kParameter || source->number != operand) continue;
      if (reader->id > writer->id ||
          LocalityOf(*reader).operand_parts[i] % fusion.attributes().tiling.parts() != 0 ||
          (reader == writer && !CanShareBuffer(*writer, i, output->number))) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace

const Instruction* ProducerOf(const Instruction* value) {
  while (value->opcode == Opcode::kReshape || value->opcode == Opcode::kGetTupleElement) {
    value = value->operand(0);
  }
  return value;
}

Locality LocalityOf(const Instruction& instruction) {
  if (IsLoopFusion(instruction)) return LocalityOfStage(instruction);
  if (instruction.opcode == Opcode::kDot) return LocalityOfDot(instruction);
  if (IsMatrixProduct(instruction)) return LocalityOfConvolution(instruction);
  return {1, std::vector<int64_t>(instruction.operands.size(), 1)};
}

bool CanShareBuffer(const Instruction& instruction, int64_t operand, int64_t result_leaf) {
  if (instruction.opcode != Opcode::kFusion) return IsElementwise(instruction.opcode);
  const Shape& source = instruction.operand(operand)->shape;
  const Shape& result =
      instruction.shape.is_tuple() ? instruction.shape.element(result_leaf) : instruction.shape;
  if (source.element_count() != result.element_count() ||
      source.byte_size() != result.byte_size()) {
    return false;
  }
  if (IsTiledFusion(instruction)) return TiledFusionCanShare(instruction, operand, result_leaf);

  // A trip loads all that it needs before it stores, so an element may replace the one that it
  // alone reads.
  const Stage stage = AnalyzeStage(*instruction.called[0]);
  if (stage.kind == StageKind::kReduce)
    return IsReadWithItsTerm(*instruction.called[0], stage, operand);
  return stage.kind == StageKind::kMap &&
         LocalityOfStage(instruction).operand_parts[operand] == result.element_count();
}

}  // namespace hlod
