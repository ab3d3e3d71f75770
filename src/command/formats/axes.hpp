#pragma once

#include "command/formats/array_file.hpp"

namespace talweg::command {

/// Lets an array be read with that shape, or throws. Axes of length 1 do not count. If the shape
/// ends with that of the `model`, the names and coordinates that both files give those axes must
/// agree. An array that has them in the opposite order is read transposed.
void conform(ArrayFile& array, const Shape& shape, const ArrayFile* model);

}  // namespace talweg::command
