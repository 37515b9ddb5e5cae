// Reads the values that stand in HLO text. Errors go to the scanner, and leave a harmless value.

#ifndef HLOD_COMPILER_HLO_TEXT_PARSE_VALUES_H_
#define HLOD_COMPILER_HLO_TEXT_PARSE_VALUES_H_

#include <string>
#include <vector>

#include "compiler/hlo/attributes.h"
#include "compiler/hlo/literal.h"
#include "compiler/hlo/shape.h"
#include "compiler/hlo/text/scanner.h"

namespace hlod {

// Whether a shape comes next, and not a name.
bool AtShape(Scanner& scanner);

// The result is within the bounds of CheckArrayBounds and kMaxTupleDepth.
Shape ParseShape(Scanner& scanner);

Literal ParseLiteral(Scanner& scanner, const Shape& shape);

// One for each type of field in the attribute table.
void ParseValue(Scanner& scanner, bool& value);
void ParseValue(Scanner& scanner, int& value);
void ParseValue(Scanner& scanner, int64_t& value);
void ParseValue(Scanner& scanner, float& value);
void ParseValue(Scanner& scanner, std::string& value);
void ParseValue(Scanner& scanner, Dims& dims);
void ParseValue(Scanner& scanner, std::vector<Dims>& groups);
void ParseValue(Scanner& scanner, std::vector<OutputAlias>& aliases);
void ParseValue(Scanner& scanner, std::vector<SliceDim>& slice);
void ParseValue(Scanner& scanner, std::vector<PadDim>& padding);
void ParseValue(Scanner& scanner, std::vector<WindowDim>& window);
void ParseValue(Scanner& scanner, ConvolutionDims& dims);

}  // namespace hlod

#endif  // HLOD_COMPILER_HLO_TEXT_PARSE_VALUES_H_
