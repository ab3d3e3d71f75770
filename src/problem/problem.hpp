#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/footprints.hpp"
#include "core/text.hpp"
#include "problem/callbacks.hpp"
#include "problem/entry.hpp"
#include "problem/networks.hpp"
#include "problem/point_store.hpp"

namespace talweg::detail {

/// What the caller has declared: parameters, options, extras and functions. A Problem also owns the
/// method's Solver. No call is collective, and a call that throws changes nothing.
class Problem {
 public:
  Problem(const Executor& executor, const Topology& topology, const Options& options);

  void add(const std::string& name, const Tensor& values, const Tensor& gradient,
           const Distribution& distribution);

  void remove(Entry& entry);

  /// Binds the parameter to other arrays. Other parameters may still be bound to memory that has
  /// been freed and reused, so the check for overlaps is left to `check_rebound`.
  void rebind(Entry& entry, const Tensor& values, const Tensor& gradient);
  void donate(Entry& entry, bool donate);

  /// Throws if rebinding has left parameters overlapping.
  void check_rebound();

  /// While `fixed` is set, any change that would move a shard of state to another rank is refused.
  void fix_shards(bool fixed) { shards_fixed_ = fixed && options().shard_state; }

  /// Both overloads return whether some parameter now needs different state arrays.
  bool set_options(const Options& options);
  bool set_options(Entry& entry, const Options& options);

  /// Implements Optimizer::restart. `completed` is the number of steps so far.
  void restart(const Options& options, std::int64_t completed);

  /// Records the OpeningOptions of the run and of any new parameters. Call it before a step, a save
  /// or a load.
  void begin();
  const OpeningOptions& opening() const { return opening_; }

  /// Declares a layer from the names of its parameters. `bias` may be empty.
  void add_layer(const std::string& name, const std::string& weight, const std::string& bias,
                 const Options& options);

  /// Returns the solver's layers. Throws unless one of them has this name.
  Layers& layers_with(const std::string& name);

  /// These three bind this rank's rows, or with an empty Tensor unbind them. The step checks that
  /// their shapes fit each other.
  void bind_residuals(const Tensor& residuals);
  void bind_row_weights(const Tensor& weights);
  void bind_jacobian(Entry& entry, const Tensor& jacobian);

  /// Binds arrays again that have been bound before, so nothing can fail.
  void put_back_rows(const Tensor& residuals, const Tensor& weights) {
    rows_.residuals = residuals;
    rows_.weights = weights;
  }

  /// Brings the view of the rows up to date, and returns it. Its address never changes.
  const BoundRows& rows();

  void add_constraint(const std::string& name, double lower, double upper);
  BoundConstraints& constraints() { return constraints_; }

  /// Throws if there is no such constraint.
  BoundConstraint& constraint(const std::string& name);

  /// Returns whether the array differs from the one that was bound.
  bool bind_constraint_gradient(const BoundConstraint& constraint, Entry& entry,
                                const Tensor& gradient);
  void set_coefficients(BoundConstraint& constraint, Entry& entry, const Tensor& coefficients);

  /// Whether this rank has a gradient or coefficients for the constraint with this index.
  bool has_array_for(std::int64_t constraint);

  void add_extra(const std::string& name, const Tensor& array, const Distribution& distribution);
  Extras& extras() { return extras_; }
  DeclaredNetworks& networks() { return networks_; }

  /// Throws if there is no such parameter.
  Entry& at(const std::string& name);

  /// The parameters, in the order of their names, which is the same on every rank and in every run.
  const std::vector<Entry*>& entries();

  std::int64_t parameter_count() const { return length(by_name_); }

  Callbacks& callbacks() { return callbacks_; }

  /// Null unless the optimizer's method keeps state across parameters.
  Solver* solver() { return solver_.get(); }

  /// The solver's state for a checkpoint, with the points that it has handed out.
  std::vector<StateRecord> solver_state();
  PointStore& points() { return points_; }

  Configuration& configuration() { return configuration_; }
  const Recipe& recipe() const { return *configuration_.recipe; }
  const Method& method() const { return *recipe().method; }
  const OptimizerOptions& options() const { return recipe().optimizer; }

 private:
  void check_arrays(const Entry& entry, const Tensor& values, const Tensor& gradient,
                    bool donated) const;
  void check_apart(const Entry& entry, const Tensor& values, const Tensor& gradient,
                   bool donated) const;
  void use_method(const Method& method);
  void check_setup_stays(const Recipe& next) const;
  void check_shards_stay(const Entry& entry) const;
  Configuration reconfigure(const Entry& entry, const Configuration& optimizer,
                            Assignments given) const;
  void bind(Entry& entry, const Tensor& values, const Tensor& gradient);

  const Executor& executor_;
  const Topology& topology_;
  Configuration configuration_;
  OpeningOptions opening_;
  bool has_begun_ = false;
  std::map<std::string, Entry, NaturalOrder> by_name_;
  std::vector<Entry*> entries_;  ///< a cache of by_name_
  Extras extras_;
  DeclaredNetworks networks_;
  Callbacks callbacks_;
  BoundRows rows_;
  BoundConstraints constraints_;
  std::unique_ptr<Solver> solver_;
  PointStore points_;
  Footprints written_, only_read_;
  bool rebound_ = false;
  bool shards_fixed_ = false;
};

/// Throws unless the limits hold a finite number.
void set_limits(BoundConstraint& constraint, double lower, double upper);

/// Keeps this rank's value for the next step. Throws if the constraint is linear.
void set_value(BoundConstraint& constraint, double value);

/// Throws unless the text can name a parameter, a constraint, a layer or an extra.
void check_name(const std::string& name);

/// Resolves a parameter's options, and checks them against its type.
Configuration configure_entry(const Entry& entry, const Configuration& optimizer,
                              Assignments restored, Assignments given);

}  // namespace talweg::detail
