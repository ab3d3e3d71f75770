#include "methods/logarithms.hpp"

#include "comm/agreement.hpp"
#include "core/hash.hpp"
#include "methods/logarithmic_piece.hpp"

namespace talweg::detail {
namespace {

class LogarithmicStepper final : public Stepper {
 public:
  LogarithmicStepper(const Executor& executor, Solver& solver, std::vector<Batch> batches)
      : executor_(executor),
        solver_(solver),
        batches_(std::move(batches)),
        callers_rows_(batches_.front().rows) {
    for (Batch& batch : batches_) {
      batch.has_scales = true;
      if (callers_rows_ != nullptr) batch.rows = &rows_;
      for (const auto& [index, arrays] : batch.logarithms) {
        Piece& piece = batch.pieces[index];
        pieces_.emplace_back(executor, piece, arrays, *batch.parameters[piece.owner],
                             callers_rows_ == nullptr);
      }
    }
  }

  Request take_evaluation(const StepContext& context) override {
    read_point();
    if (solver_.wants_derivatives(*context.recipe)) {
      for (const LogarithmicPiece& piece : pieces_) piece.read_gradients();
    }
    return present(inner_->take_evaluation(context));
  }

  /// With D the derivatives of the entries, the curvature is D·H·D. The Hessian in the logarithms
  /// has one more term, which vanishes with the gradient, so convergence is as fast without it.
  Request take_answer(const StepContext& context, double objective) override {
    read_point();
    if (solver_.request() == Request::product) {
      const Solver::RequestVectors vectors = *solver_.request_vectors(Request::product);
      for (const LogarithmicPiece& piece : pieces_) {
        piece.scale_state(vectors.direction, true);
        piece.scale_state(vectors.result, false);
      }
    }
    return present(inner_->take_answer(context, objective));
  }

  void cancel() override { restore_best(); }

  void restore_best() override {
    read_point();
    inner_->restore_best();
    write_point();
  }

  void foresee(const Recipe& recipe, const std::function<bool()>& visit) override {
    read_point();
    bool has_moved = false;
    inner_->foresee(recipe, [&] {
      has_moved = true;
      write_point();
      return visit();
    });
    if (has_moved) write_point();
  }

  Uncertainty uncertainty(const Recipe& recipe) override {
    read_point();
    Uncertainty found = inner_->uncertainty(recipe);
    const std::vector<double> slopes = accepted_slopes();
    for (std::size_t k = 0; k < found.covariance.size(); ++k)
      found.covariance[k] *= slopes[k / slopes.size()] * slopes[k % slopes.size()];
    auto slope = slopes.begin();
    for (const RowParameter& parameter : rows_.parameters) {
      for (double& error : found.standard_errors[std::string(parameter.name)]) error *= *slope++;
    }
    return found;
  }

  std::vector<double> accepted_rows() override {
    read_point();
    std::vector<double> rows = inner_->accepted_rows();
    std::vector<double> slopes = accepted_slopes();
    slopes.push_back(1);
    for (std::size_t k = 0; k < rows.size(); ++k) rows[k] /= slopes[k % slopes.size()];
    return rows;
  }

 private:
  /// Null if the parameter has no logarithms. A method that takes rows has one piece of each.
  const LogarithmicPiece* piece_of(const RowParameter& parameter) const {
    const auto found = std::find_if(pieces_.begin(), pieces_.end(), [&](const auto& piece) {
      return &piece.step() == parameter.step;
    });
    return found == pieces_.end() ? nullptr : &*found;
  }

  /// The solver copies its bounds, so its stepper is made anew when those have changed. Every rank
  /// has the same bounds and counts, though it may have no piece.
  void read_point() {
    const ParameterStep& any = *batches_.front().parameters.front();
    const bool is_current = inner_ && any.progress.updates > 0 && limits() == limits_;
    if (!is_current) {
      executor_.fence();
      inner_.reset();
      collectively(*batches_.front().comm, [&] { set_up(); });
    }
    show_rows();
    for (const LogarithmicPiece& piece : pieces_) piece.read_point();
  }

  std::uint64_t limits() const {
    Hash hash;
    for (const Batch& batch : batches_) {
      for (const ParameterStep* step : batch.parameters)
        hash.real(step->lower).real(step->upper).real(step->options.scale);
    }
    return hash.value();
  }

  void set_up() {
    for (const LogarithmicPiece& piece : pieces_) piece.set_up();
    prior_means_.clear();
    for (std::size_t k = 0; callers_rows_ != nullptr && k < callers_rows_->parameters.size(); ++k) {
      const RowParameter& own = callers_rows_->parameters[k];
      const LogarithmicPiece* piece = own.prior_mean ? piece_of(own) : nullptr;
      prior_means_.push_back(piece != nullptr
                                 ? piece->convert_prior(own.prior_mean, own.prior_deviation)
                                 : own.prior_mean);
    }
    show_rows();
    inner_ = solver_.make_stepper(executor_, batches_);
    limits_ = limits();
  }

  void show_rows() {
    if (callers_rows_ == nullptr) return;
    rows_ = *callers_rows_;
    auto prior_mean = prior_means_.begin();
    for (RowParameter& parameter : rows_.parameters) {
      parameter.prior_mean = *prior_mean++;
      const LogarithmicPiece* piece = piece_of(parameter);
      if (piece == nullptr) continue;
      parameter.values = piece->converted().values;
      parameter.lower = piece->converted().lower;
      parameter.upper = piece->converted().upper;
      parameter.scales = piece->converted().scale;
    }
  }

  void write_point() const {
    for (const LogarithmicPiece& piece : pieces_) piece.write_point();
  }

  Request present(Request request) const {
    write_point();
    if (request != Request::product) return request;
    for (const LogarithmicPiece& piece : pieces_)
      piece.scale_state(solver_.request_vectors(request)->direction, false);
    return request;
  }

  /// The derivative of each entry by its unknown, in the order of the Jacobian's columns.
  std::vector<double> accepted_slopes() const {
    std::vector<double> slopes;
    for (const RowParameter& parameter : rows_.parameters) {
      const LogarithmicPiece* piece = piece_of(parameter);
      const std::vector<double> own = piece != nullptr
                                          ? piece->accepted_slopes()
                                          : std::vector<double>(parameter.values.size(), 1);
      slopes.insert(slopes.end(), own.begin(), own.end());
    }
    return slopes;
  }

  const Executor& executor_;
  Solver& solver_;
  std::vector<Batch> batches_;  ///< as the solver sees them
  const BoundRows* callers_rows_;
  BoundRows rows_;
  std::vector<Tensor> prior_means_;
  std::vector<LogarithmicPiece> pieces_;
  std::uint64_t limits_ = 0;
  std::unique_ptr<Stepper> inner_;
};

}  // namespace

std::unique_ptr<Stepper> make_logarithmic_stepper(const Executor& executor, Solver& solver,
                                                  std::vector<Batch> batches) {
  return std::make_unique<LogarithmicStepper>(executor, solver, std::move(batches));
}

}  // namespace talweg::detail
