// Makes well-typed modules whose results the numerical rules fix to the bit.
//
// Reordered sums, fused multiply-adds and wider intermediates change nothing while no operation
// rounds. So each float array has a bound under which its finite elements are whole numbers, and an
// operand is first brought under a smaller one if a result might not fit its type. Arrays with
// arbitrary bits are only moved, compared, converted, and added where that rounds just once.
//
// Inexact arithmetic is checked by identities instead: an expression equals its copy, to the bit.

#ifndef HLOD_TESTS_RANDOM_GENERATOR_H_
#define HLOD_TESTS_RANDOM_GENERATOR_H_

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/hlo/module.h"
#include "compiler/rewrite/builder.h"

namespace hlod {

struct Case {
  Module module;
  std::vector<Literal> arguments;  // One for each parameter.
};

// The entry's root is a tuple of arrays. Instructions with one of these names may be compared.
inline constexpr std::string_view kExactName = "exact";
inline constexpr std::string_view kCloseName = "close";  // To a relative error of 1e-4.
inline constexpr std::string_view kTrueName = "holds";   // A pred[] that must be true.

Case GenerateCase(uint64_t seed);

inline bool IsWideFloat(ElementType type) {
  return type == ElementType::kF32 || type == ElementType::kF64;
}

// Adds a computation of scalars, whose root `build` makes from the parameters.
template <typename Build>
Computation* AddScalarFunction(Module& module, const std::vector<ElementType>& types, Build build) {
  Computation* computation = module.AddComputation("function");
  Builder b(*computation);
  std::vector<Instruction*> parameters;
  for (const ElementType type : types) {
    parameters.push_back(b.Parameter(std::ssize(parameters), Shape::Scalar(type)));
  }
  computation->set_root(build(b, parameters));
  return computation;
}

class Generator {
 public:
  explicit Generator(uint64_t seed);
  Case Run() &&;

 private:
  static constexpr int kMaxDepth = 2;  // Of loops and branches.
  static constexpr double kUnbounded = INFINITY;

  struct Value {
    const Shape& shape() const { return instruction->shape; }
    const Dims& dims() const { return shape().dims(); }
    int64_t rank() const { return shape().rank(); }
    ElementType type() const { return shape().type(); }

    Instruction* instruction;
    double bound = kUnbounded;  // Of floats, and of each part of complex numbers.
  };

  // The computation being written, and its values so far.
  struct Scope {
    Builder builder;
    std::vector<Value> values;
    int depth = 0;
  };

  // The standard distributions differ between libraries, and a seed must not.
  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  int64_t Between(int64_t low, int64_t high) { return low + Below(high - low + 1); }
  bool OneIn(int64_t n) { return Below(n) == 0; }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(std::ssize(choices))];
  }
  Dims Shuffled(Dims dims);
  Dims SomeDims(int64_t rank);

  Builder& b() { return scope_->builder; }

  // values.cc: where operands come from.
  ElementType DrawType();
  int64_t DrawSize();
  Dims DrawDims(int64_t rank);
  Literal DrawLiteral(const Shape& shape, double bound);
  Value Fresh(const Shape& shape);
  Value Any();
  Value AnyOfRank(int64_t lowest, int64_t highest);
  Value Like(const Shape& shape);
  Instruction* Index(int64_t limit, const Dims& dims = {});
  Value Fitted(Value x, const Dims& dims);
  Value Converted(Value x, ElementType type);
  Value Bounded(Value x, double bound);
  Value ForSums(Value x, int64_t terms);
  Value WithoutNans(Value x, double replacement);
  Value Keep(Value x);
  static double ExactLimit(ElementType type);

  // operations.cc, movement.cc and reductions.cc: each adds an operation to the scope, unless that
  // would be too large.
  void AddOperation();
  void Arithmetic();
  void Unary();
  void Bitwise();
  void Comparison();
  void Conversion();
  void MathFunction();
  void Rearrange();
  void Resize();
  void Update();
  void GatherOrScatter();
  void SumOrChoiceOfUpdates();
  Instruction* UpdateOf(Instruction* array, bool may_overlap);
  Instruction* SparseArray(const Shape& shape, int nesting);
  void Reduce();
  void Window();
  void Sort();
  void Dot();
  void Convolution();
  void Normalize();
  void Pairwise();
  void ReduceInOrder(const Value& x);
  void Histogram();
  void JoinSlices();
  void ReduceTwoArrays();
  Opcode DrawReducer(Value& x, int64_t terms);

  // rare.cc: what has a pass or a library routine of its own.
  void OneHot();
  void GroupedScores();
  void Bitcast();
  void Fourier();
  void RandomBits();
  void TriangularSolve();
  void Feed();
  void DynamicSizes();
  Value SmallWholes(const Shape& shape);

  // identities.cc.
  class InexactFormula;
  std::vector<Instruction*> InexactArrays();
  void TwinAcrossBoundary();
  void TwinInLoopTest();
  void MaximumIsAmongElements();
  void Require(Instruction* holds);

  // control.cc.
  void CountedLoop(int64_t trips, const std::vector<Value>& state,
                   absl::FunctionRef<Instruction::List(Builder&, Instruction::List)> step);
  void SumOfProducts();
  void Stacks();
  void ChangedRows();
  void Stencil();
  void PowerIteration();
  void While();
  void MaskedLoop();
  void Conditional();
  void Map();

  // generator.cc.
  Value Recent(const Shape& shape);
  void Donate();

  std::mt19937_64 random_;
  Case case_;
  Scope* scope_ = nullptr;
  int64_t max_elements_;
  bool in_map_ = false;  // Where all values are scalars.
  bool has_specials_;    // NaNs and infinities among the inputs.
  std::vector<ElementType> types_;
  Dims sizes_;
  std::vector<Instruction*> named_results_;
};

}  // namespace hlod

#endif  // HLOD_TESTS_RANDOM_GENERATOR_H_
