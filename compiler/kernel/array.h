// Arrays of HLO elements in a kernel's buffers, and running values of such elements.

#ifndef HLOD_COMPILER_KERNEL_ARRAY_H_
#define HLOD_COMPILER_KERNEL_ARRAY_H_

#include <cstdint>
#include <vector>

#include "compiler/kernel/element.h"
#include "compiler/kernel/index.h"

namespace hlod::kernel {

// A row-major array, or the part of one that starts at the element `first`.
struct Array {
  BufferId buffer{};
  Index first;
};

Element LoadElement(IndexAlgebra& algebra, const Array& array, ElementType type,
                    const Index& position);
void StoreElement(IndexAlgebra& algebra, const Array& array, ElementType type,
                  const Index& position, const Element& x);

// Elements that a loop carries from trip to trip.
class Accumulator {
 public:
  Accumulator(Builder& builder, const Elements& initial, int lanes);

  Elements Get() const;
  void Set(const Elements& values) const;

 private:
  Builder& builder_;
  std::vector<std::vector<Variable>> variables_;  // For each element, one for each part.
};

}  // namespace hlod::kernel

#endif  // HLOD_COMPILER_KERNEL_ARRAY_H_
