// With S = diag(s), the solution is either of
//   δ = −S·(S·JᵀJ·S + λ·I)⁻¹·S·Jᵀb = −S²·Jᵀ·(J·S²·Jᵀ + λ·I)⁻¹·b.

#include "solvers/rows/damped_system.hpp"

#include <numeric>

#include "comm/agreement.hpp"
#include "dense/basics.hpp"
#include "dense/loops.hpp"
#include "dense/substitution.hpp"
#include "solvers/rows/gram_sum.hpp"

namespace talweg::detail {
namespace {

/// Copies the leading part of `from`, and scales its rows, and unless it is a triangle its columns.
void copy_scaled_square(Worker& worker, Matrix to, Matrix from, Matrix scales, bool is_triangle) {
  each(
      worker, to, KOKKOS_LAMBDA(Index, Index r, Index c) {
        to(0, r, c) = scales(0, r) * from(0, r, c) * (is_triangle ? 1 : scales(0, c));
      });
}

/// Copies the columns of `from` from `first` on, and scales them.
void copy_scaled_columns(Worker& worker, Matrix to, Matrix from, Index first, Matrix scales) {
  each(
      worker, to, KOKKOS_LAMBDA(Index, Index r, Index c) {
        to(0, r, c) = from(0, r, first + c) * scales(0, first + c);
      });
}

double dot_product(const HostVector& a, const HostVector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

double DampedSystem::factor(const HostVector& scales, double damping) {
  const bool has_same_scales = scales == scales_;
  if (has_same_scales && damping == damping_) return pivot_share_;
  const bool is_by_rows = model_.form == Form::rows;
  const Index side = model_.form == Form::cg ? 0 : is_by_rows ? model_.total_rows : model_.columns;
  if (factor_.get().rows != side || (is_by_rows && row_products_.get().rows != side)) {
    collectively(space_.comm, [&] {
      factor_.resize(space_.executor, side, side);
      if (is_by_rows) row_products_.resize(space_.executor, side, side);
    });
  }
  if (model_.form == Form::parameters) {
    copy_scaled_square(space_.worker, factor_.get(), model_.square.get(),
                       space_.upload(device_scales_, scales.data(), side), model_.by_qr);
    if (model_.by_qr) space_.executor.fence();  // nothing else waits for that copy
  } else if (is_by_rows) {
    if (!has_same_scales) form_row_products(scales);
    assign(space_.worker, factor_.get(), row_products_.get());
  }
  pivot_share_ = side > 0 ? GramSum{space_, factor_.get(), model_.by_qr}.factor(damping) : 1;
  scales_ = scales;
  damping_ = damping;
  return pivot_share_;
}

void DampedSystem::form_row_products(const HostVector& scales) {
  const Matrix own = model_.rows.get();
  product_ = scales;
  product_.resize(space_.comm.size() * own.columns);
  const Matrix own_scales =
      space_.upload(device_scales_, &product_[space_.comm.rank() * own.columns], own.columns);
  const GramSum sum{space_, row_products_.get(), model_.by_qr};
  set_to_zero(space_.worker, sum.square);
  const Index at_once = panel_length(space_.executor, own.rows, sum.by_qr);
  for (Index first = 0; first < own.columns; first += at_once) {
    const Matrix panel =
        space_.panel.resize(space_.executor, own.rows, std::min(at_once, own.columns - first));
    copy_scaled_columns(space_.worker, panel, own, first, own_scales);
    sum.add(panel);
  }
  sum.combine();
  space_.executor.fence();
}

/// With u = (v, share), the result is S·u, or Lᵀ·u if the model holds the L of S = L·Lᵀ.
void DampedSystem::multiply_square(const HostVector& v, double share_of_residuals,
                                   HostVector& result) {
  space_.padded = v;
  space_.padded.push_back(share_of_residuals);
  const Matrix square = model_.square.get();
  const Matrix u = space_.upload(space_.vector, space_.padded.data(), square.rows);
  const Matrix image = space_.image.resize(space_.executor, 1, square.rows);
  space_.multiply_row(image, u, square);
  const bool multiplies_twice = model_.by_qr && share_of_residuals != 0;
  if (multiplies_twice) space_.multiply_row(u, image, square.t());
  space_.download(result, multiplies_twice ? u : image);
  result.resize(model_.columns);
}

void DampedSystem::solve(const HostVector& move, HostVector& step, const TrialRows* trial) {
  const Index n = model_.columns;
  if (model_.form == Form::rows) {
    const Matrix b = multiply_rows(space_, model_, move, trial == nullptr, trial);
    solve_with_factor(space_.worker, factor_.get(), b);
    space_.broadcast(b);
    multiply_columns(space_, model_, b, step);
    for (Index i = 0; i < n; ++i) step[i] *= -scales_[i] * scales_[i];
    return;
  }
  const bool moves = std::any_of(move.begin(), move.end(), [](double entry) { return entry != 0; });
  if (trial != nullptr || (moves && model_.form == Form::cg)) {
    multiply_columns(space_, model_, multiply_rows(space_, model_, move, trial == nullptr, trial),
                     step);
  } else if (moves) {
    multiply_square(move, 1, step);
  } else {
    step = model_.gradient;
  }
  for (Index i = 0; i < n; ++i) step[i] *= -scales_[i];
  if (model_.form == Form::cg) {
    solve_by_cg(step);
  } else {
    const Matrix b = space_.upload(space_.vector, step.data(), n);
    solve_with_factor(space_.worker, factor_.get(), b);
    space_.download(step, b);
    space_.comm.broadcast(step.data(), 8 * n, 0);
  }
  for (Index i = 0; i < n; ++i) step[i] *= scales_[i];
}

/// x ← (S·JᵀJ·S + λ·I)⁻¹·x. The matrix's diagonal is the preconditioner, so neither the number of
/// iterations nor the meaning of the tolerance depends on the sizes of the columns.
void DampedSystem::solve_by_cg(HostVector& x) {
  const Index n = model_.columns;
  HostVector residual = x;
  HostVector direction(n);
  HostVector scaled(n);
  HostVector preconditioned(n);
  const auto precondition = [&] {
    for (Index i = 0; i < n; ++i)
      preconditioned[i] = residual[i] / (square(scales_[i] * model_.norms[i]) + damping_);
    return dot_product(residual, preconditioned);
  };
  x.assign(n, 0);
  double left = precondition();
  direction = preconditioned;
  const double enough = square(cg_tolerance) * left;
  for (cg_iterations = 0; cg_iterations < most_cg_iterations && left > enough; ++cg_iterations) {
    for (Index i = 0; i < n; ++i) scaled[i] = scales_[i] * direction[i];
    multiply_columns(space_, model_, multiply_rows(space_, model_, scaled, false), product_);
    for (Index i = 0; i < n; ++i) product_[i] = scales_[i] * product_[i] + damping_ * direction[i];
    const double distance = left / dot_product(direction, product_);
    for (Index i = 0; i < n; ++i) {
      x[i] += distance * direction[i];
      residual[i] -= distance * product_[i];
    }
    const double before = std::exchange(left, precondition());
    for (Index i = 0; i < n; ++i) direction[i] = preconditioned[i] + left / before * direction[i];
  }
  is_cg_unfinished = left > enough;
}

double DampedSystem::curvature(const HostVector& v) {
  double total = 0;
  if (model_.form == Form::parameters) {
    multiply_square(v, 0, product_);
    total = std::max(dot_product(product_, model_.by_qr ? product_ : v), 0.0);
    space_.comm.broadcast(&total, sizeof total, 0);
  } else {
    multiply_columns(space_, model_, multiply_rows(space_, model_, v, false), product_);
    total = std::max(dot_product(product_, v), 0.0);
  }
  return total;
}

HostVector DampedSystem::inverse() {
  HostVector entries;
  forget();
  collectively(space_.comm, [&] {
    Worker worker(space_.executor, Worker::Mode::launching, space_.portable, space_.worker.label(),
                  {{1024, model_.columns}});
    worker.routines<double>().invert_cholesky(worker, factor_.get());
    space_.download(entries, factor_.get());
  });
  space_.comm.broadcast(entries, 0);
  return entries;
}

}  // namespace talweg::detail
