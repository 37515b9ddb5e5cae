// The kernel IR: structured loops over typed values, with explicit vectors. It says nothing about
// a target, beyond how many lanes a backend's schedule chose.

#ifndef HLOD_COMPILER_KERNEL_IR_H_
#define HLOD_COMPILER_KERNEL_IR_H_

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "compiler/hlo/element_type.h"

namespace hlod::kernel {

// Values are pred, integers of 8 to 64 bits, f32 or f64. An f16 can only be cast and bitcast.
using Type = ElementType;

// Operands are a, b and c. Those of an arithmetic operation have one type and number of lanes, and
// that type decides between its signed, unsigned and floating-point forms.
#define HLOD_KERNEL_OPS(X)                                                                       \
  X(kConstant, "constant") /* `immediate` holds the bits */                                      \
  X(kLane, "lane")         /* 0, 1, 2, ... */                                                    \
  X(kBegin, "begin")       /* The range of tasks that this call covers */                        \
  X(kEnd, "end")                                                                                 \
  X(kLoopIndex, "index")                                                                         \
  X(kSplat, "splat")                                                                             \
  X(kAdd, "add")                                                                                 \
  X(kSub, "sub")                                                                                 \
  X(kMul, "mul")                                                                                 \
  X(kDiv, "div")       /* On integers, it must neither divide by zero nor overflow */            \
  X(kRem, "rem")       /* Integers only; likewise */                                             \
  X(kMulAdd, "muladd") /* a * b + c, with one rounding if Traits::has_fma, else two */           \
  X(kAnd, "and")                                                                                 \
  X(kOr, "or")                                                                                   \
  X(kXor, "xor")                                                                                 \
  X(kShl, "shl") /* An amount beyond the width gives an unspecified value */                     \
  X(kShr, "shr")                                                                                 \
  X(kNeg, "neg")                                                                                 \
  X(kAbs, "abs")                                                                                 \
  X(kSqrt, "sqrt")                                                                               \
  X(kFloor, "floor") /* These four need Traits::has_rounding */                                  \
  X(kCeil, "ceil")                                                                               \
  X(kTrunc, "trunc")                                                                             \
  X(kRoundEven, "roundeven")                                                                     \
  X(kMax, "max")               /* These four are for f32, and need Traits::has_f32_shortcuts */  \
  X(kMin, "min")               /* Both give NaN if an operand is, and put -0 below 0 */          \
  X(kReciprocal, "reciprocal") /* Within 1 ULP, if it and its operand are normal */              \
  X(kRoundToBf16, "roundtobf16")                                                                 \
  X(kPopcount, "popcount")                                                                       \
  X(kLeadingZeros, "leadingzeros")                                                               \
  X(kEq, "eq")                                                                                   \
  X(kNe, "ne") /* The one comparison, beside kUnordered, that holds for a NaN */                 \
  X(kLt, "lt")                                                                                   \
  X(kLe, "le")                                                                                   \
  X(kUnordered, "unordered")                                                                     \
  X(kSelect, "select")                                                                           \
  X(kCast, "cast") /* As in C++; a float beyond an integer's range gives an unspecified value */ \
  X(kBitcast, "bitcast")                                                                         \
  X(kShuffle, "shuffle") /* Picks lanes of a, then b, by Kernel::shuffles[immediate] */          \
  X(kAny, "any")                                                                                 \
  X(kLoad, "load") /* target[a + lane * immediate], in the lanes where b, if given, holds */     \
  X(kLoadWithin, "load_within") /* Likewise, but lanes outside the buffer are unspecified */     \
  X(kGather, "gather")          /* target[a + b[lane]] */                                        \
  X(kStore, "store")            /* target[a + lane * immediate] = b */                           \
  X(kScatter, "scatter")        /* target[a + c[lane]] = b */                                    \
  X(kPrefetch, "prefetch")      /* Asks the cache for target[a], which need not exist */         \
  X(kGet, "get")                /* Reads the variable `target` */                                \
  X(kSet, "set")                                                                                 \
  X(kThread, "thread")             /* On a GPU: the s32 number of this thread in its block, */   \
  X(kTask, "task")                 /* and of the block */                                        \
  X(kReadThread, "read_thread")    /* a, of 32 bits, as thread b of this warp has it */          \
  X(kBarrier, "barrier")           /* Waits for the block's threads, and sees their stores */    \
  X(kAtomic, "atomic")             /* target[a] = Atomic(immediate)(target[a], b) */             \
  X(kCompareSwap, "compare_swap")  /* target[a] = c if it is b; gives what it was */             \
  X(kFor, "for")                   /* Runs block `target` with the index c from a up to b */     \
  X(kLoop, "loop")                 /* Repeats block `target` */                                  \
  X(kBreakUnless, "break_unless")  /* Leaves the innermost kLoop */                              \
  X(kIf, "if")                     /* Runs block `target` if a holds */                          \
  X(kReturnIfSet, "return_if_set") /* Polls the byte in buffer `target` */

enum class Op : uint8_t {
#define HLOD_ENUMERATOR(enumerator, name) enumerator,
  HLOD_KERNEL_OPS(HLOD_ENUMERATOR)
#undef HLOD_ENUMERATOR
};

enum class Atomic : uint8_t { kExchange, kAdd, kAnd, kOr, kXor, kMin, kMax };

// Whether the operation stays where it was built, even if nothing uses a result of it.
inline bool HasEffect(Op op) {
  return op >= Op::kStore && op != Op::kGet && op != Op::kThread && op != Op::kTask;
}

inline constexpr int32_t kNone = -1;

// Up to this stride, whole vectors are loaded and thinned out. It is the limit for kLoadWithin.
inline constexpr int64_t kMaxShuffledStride = 4;

struct Node {
  Op op = Op::kConstant;
  Type type = Type::kPred;
  int16_t lanes = 1;
  std::array<int32_t, 3> operands = {kNone, kNone, kNone};
  int32_t target = kNone;  // A buffer, variable or block.
  int64_t immediate = 0;

  bool operator==(const Node&) const = default;
};

// Memory that a kernel addresses, in units of each access's own type.
struct Buffer {
  enum class Kind : uint8_t { kArgument, kLocal, kTable, kShared };

  Kind kind = Kind::kArgument;
  int32_t argument = 0;  // The position among the pointers that the kernel is called with.
  int64_t bytes = 0;
  std::string contents;       // Of a table.
  int64_t offset = 0;         // Of a shared buffer, in the memory that a GPU block's threads share.
  bool is_exclusive = false;  // Of an argument: nothing else changes or reads what it does.
};

struct VariableType {
  Type type;
  int16_t lanes;
};

struct Block {
  std::vector<int32_t> nodes;  // In order. Constants and loop indices stand in no block.
  double runs = 1;             // An estimate, for a whole launch.
  bool is_rare = false;
};

// A function of (pointers, begin, end). The runtime cuts the tasks 0 to `tasks` into ranges, and
// may run those at the same time. On a GPU, each task is a block of threads that all run the
// function, and `begin` and `end` are any two numbers that the launch gives.
struct Kernel {
  std::vector<Node> nodes;
  std::vector<Block> blocks;  // The first is the function's body.
  std::vector<Buffer> buffers;
  std::vector<VariableType> variables;
  std::vector<std::vector<int>> shuffles;
  int64_t tasks = 1;
};

// Kernels that print alike behave alike.
std::string ToText(const Kernel& kernel);

}  // namespace hlod::kernel

#endif  // HLOD_COMPILER_KERNEL_IR_H_
