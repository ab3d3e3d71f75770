#include "methods/matrix/options.hpp"

#include <climits>
#include <cmath>

#include "core/errors.hpp"
#include "dense/root_iterations.hpp"

namespace talweg::detail {

Option option::graft(std::string_view default_value) {
  Option made = Option::choice("graft", {"none", "sgd", "adagrad", "rmsprop", "adam"},
                               "The method that gives each block's step its length");
  made.default_value = made.parse(default_value);
  return made.structural();
}

Option option::root_method() {
  return Option::choice("root_method", {"eigen", "coupled_newton", "denman_beavers"},
                        "How roots are taken; the last two use only matrix products");
}

Option option::precondition_delay() {
  return Option::integer("precondition_delay", 0, {0, 1000},
                         "Compute roots in the background, and use them this many steps later")
      .structural();
}

// The upper limit is there because LAPACK counts the 2n² elements of its workspace in an int.
Option option::max_factor_dim() {
  return Option::integer("max_factor_dim", 8192, {1, 32000},
                         "Refuse a block that needs a square matrix with a longer side");
}

void check_exponent(RootMethod method, std::string_view name, double exponent) {
  // The exponent may still be divided by twice the number of factors, which is at most 14.
  constexpr int limit = longest_root / 16;
  if (method == RootMethod::eigen || as_fraction(exponent, limit)) return;
  fail(ErrorCode::invalid_option, "option ", quote(name), " is ", exponent,
       ", but root_method=", option::root_method().format(static_cast<int>(method)),
       " needs a fraction with a denominator up to ", limit,
       "; round it, or use root_method=eigen");
}

void check_size(std::int64_t max_factor_dim, const BlockForm& form, std::int64_t side,
                std::string_view remedy) {
  if (form.axes.count() > INT_MAX) {
    fail(ErrorCode::invalid_option, "a block of ", form.axes,
         " has more elements than BLAS can count; ", remedy);
  }
  if (side <= max_factor_dim) return;
  const double gigabytes = std::ceil(std::pow(side, 2) * size_of(form.type) / 1e7) / 100;
  fail(ErrorCode::invalid_option, "a block of ", form.axes, " needs matrices of ", side, "x", side,
       ", at ", gigabytes, " GB each, but option \"max_factor_dim\" is ", max_factor_dim, "; ",
       remedy);
}

}  // namespace talweg::detail
