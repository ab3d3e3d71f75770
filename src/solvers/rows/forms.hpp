#pragma once

// Which Form a problem takes, and how much memory that needs.

#include "core/errors.hpp"
#include "core/option_struct.hpp"
#include "solvers/rows/linearization.hpp"

namespace talweg::detail {

inline Option longest_side_option() {
  return Option::integer("max_factor_dim", 8192, {1, 32000},
                         "The longest side of a square matrix that may be factorised");
}

/// Resolves Form::by_size to the smaller square matrix, or else to conjugate gradients if the
/// method `has_cg`. Throws an error that names the other forms if the chosen one does not fit.
Form choose_form(Form wanted, RowCounts counts, std::int64_t longest_side, bool has_cg);

/// What to try if memory has run out in this form.
std::string other_forms(Form form, RowCounts counts, bool has_cg);

/// Runs `work`, which fills the model, and adds that advice to an error about memory.
template <class Work>
void with_hint_on_memory(const Linearization& model, RowCounts counts, bool has_cg,
                         const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
    fail(error.code(), reason(error), "; ", other_forms(model.form, counts, has_cg));
  }
}

/// About the most bytes that a rank allocates for some `models` and one DampedSystem.
std::int64_t bytes_for_rows(const Executor& executor, const Comm& comm, Form form, bool by_qr,
                            bool keeps_rows, RowCounts counts, int models);

}  // namespace talweg::detail
