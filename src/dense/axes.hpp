#pragma once

// Products along one axis of dense row-major tensors. Each tensor is stored as one matrix of a
// batch, and `shape` gives its true shape.

#include <talweg/shape.hpp>

#include "dense/worker.hpp"

namespace talweg::detail {

/// Applies `matrix`, which may be transposed, to each vector along `axis` of `from`. If `symmetric`
/// is set, the matrix or its transpose is used, whichever is faster. `to` must not alias `from`.
template <class T>
void multiply_along(Worker& worker, Matrices<T> to, Matrices<T> from, const Shape& shape, int axis,
                    Matrices<T> matrix, bool symmetric);

/// S ← α·Gᵢ·Gᵢᵀ + β·S in the lower triangle, where Gᵢ is `tensor` unfolded along `axis`.
template <class T>
void gram_along(Worker& worker, Matrices<T> s, Matrices<T> tensor, const Shape& shape, int axis,
                double alpha, double beta);

/// The most temporary tensors that multiply_along or gram_along takes from the worker's scratch.
inline int axis_temporaries(const Shape& shape) { return shape.rank() > 2 ? 1 : 0; }

}  // namespace talweg::detail
