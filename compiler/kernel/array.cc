#include "compiler/kernel/array.h"

namespace hlod::kernel {

Element LoadElement(IndexAlgebra& algebra, const Array& array, ElementType type,
                    const Index& position) {
  const Type stored = StorageTypeOf(type);
  const Index offset = position - array.first;
  if (!IsComplex(type)) return {Decode(type, algebra.Load(stored, array.buffer, offset))};
  return {algebra.Load(stored, array.buffer, offset * 2),
          algebra.Load(stored, array.buffer, offset * 2 + 1)};
}

void StoreElement(IndexAlgebra& algebra, const Array& array, ElementType type,
                  const Index& position, const Element& x) {
  const Index offset = position - array.first;
  if (IsComplex(type)) {
    algebra.StorePair(array.buffer, offset * 2, x.real, x.imag);
  } else {
    algebra.Store(array.buffer, offset, Encode(type, x.real));
  }
}

Accumulator::Accumulator(Builder& builder, const Elements& initial, int lanes) : builder_(builder) {
  for (const Element& element : initial) {
    std::vector<Variable>& parts = variables_.emplace_back();
    for (const Value part : {element.real, element.imag}) {
      if (part) parts.push_back(builder.NewVariable(builder.Splat(part, lanes)));
    }
  }
}

Elements Accumulator::Get() const {
  Elements values;
  for (const std::vector<Variable>& parts : variables_) {
    values.push_back({builder_.Get(parts[0]), parts.size() > 1 ? builder_.Get(parts[1]) : Value{}});
  }
  return values;
}

void Accumulator::Set(const Elements& values) const {
  for (size_t i = 0; i < variables_.size(); ++i) {
    builder_.Set(variables_[i][0], values[i].real);
    if (values[i].imag) builder_.Set(variables_[i][1], values[i].imag);
  }
}

}  // namespace hlod::kernel
