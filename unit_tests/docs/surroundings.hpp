// What a reader's program would have around the code in the manual. It is compiled, never linked.
#pragma once

#include <cstdint>
#include <iostream>
#include <utility>
#include <vector>

#include <talweg/talweg.hpp>

namespace manual {

using Vector = Kokkos::View<double*>;
using Matrix = Kokkos::View<double**>;

struct Batch {
  Matrix inputs;
  Kokkos::View<std::int64_t*> labels;
};

extern Kokkos::DefaultExecutionSpace exec;
extern MPI_Comm comm, ensemble;
extern int subdomain, shot, nx, ny, last_step;
extern talweg::Optimizer opt;
extern talweg::Checkpoints checkpoints;
extern talweg::Seed seed;
extern Vector b, db, nodal, d_nodal, vp, dvp, rho, drho, q_inverse, dq_inverse;
extern Matrix w, dw, w1, dw1, k, dk, k_owned, dk_owned, x, gradient, u, v, logits, dy;
extern Vector rates, positions, derivatives, misfits, local_energies;
extern Matrix by_rates, log_derivatives, inputs, targets, outputs, input_cotangents;
extern std::int64_t own_chunks;
extern Kokkos::View<float**> scores;
extern Kokkos::View<std::int64_t*> node_ids;
extern std::vector<std::int64_t> global_shape, offset;
extern std::int64_t global_nx, global_ny, x0, y0, first_example, data_set_size;
extern double loss, own_loss, own_samples;
extern std::vector<Batch> own_batches;

double simulate_and_fill_gradients();
double solve_forward_and_adjoint();
void multiply_by_hessian(const talweg::Tensor& direction, const talweg::Tensor& product);
double misfit_and_gradient_below(double hertz);
double evaluate();
double solve_forward();
double largest_stress();
void solve_adjoints_and_fill_gradients();
void simulate(const Vector& residuals);
void differentiate(const Matrix& jacobian);
void fill_chunk(std::int64_t chunk, bool with_jacobian);
void draw_samples();
Matrix predict(const Batch& batch);

}  // namespace manual
