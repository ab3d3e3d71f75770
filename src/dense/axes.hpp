#pragma once

// Products along one axis of dense row-major tensors, each held as one matrix of a batch.

#include <talweg/shape.hpp>

#include "dense/worker.hpp"

namespace talweg::detail {

/// Applies `matrix`, which may be transposed, to each vector along `axis` of `from`. A symmetric
/// one is applied in whichever way is faster. `to` is not `from`.
template <class T>
void multiply_along(Worker& worker, Matrices<T> to, Matrices<T> from, const Shape& shape, int axis,
                    Matrices<T> matrix, bool symmetric);

/// S ← α·Gᵢ·Gᵢᵀ + β·S in the lower triangle, where Gᵢ is `tensor` unfolded along `axis`.
template <class T>
void gram_along(Worker& worker, Matrices<T> s, Matrices<T> tensor, const Shape& shape, int axis,
                double alpha, double beta);

/// The most tensors that either takes from the worker.
inline int axis_temporaries(const Shape& shape) { return shape.rank() > 2 ? 1 : 0; }

}  // namespace talweg::detail
