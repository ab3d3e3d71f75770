#include "solvers/rows/forms.hpp"

#include "core/errors.hpp"

namespace talweg::detail {

Form choose_form(Form wanted, RowCounts counts, std::int64_t longest_side, bool has_cg) {
  const Form smaller = counts.total < counts.columns ? Form::rows : Form::parameters;
  const Form form = wanted == Form::by_size ? smaller : wanted;
  const std::int64_t side = form == Form::rows ? counts.total : counts.columns;
  if (form == Form::cg || side <= longest_side) return form;
  if (wanted == Form::by_size && has_cg) return Form::cg;
  fail(ErrorCode::invalid_option, form == Form::rows ? "form=rows" : "form=parameters",
       " needs matrices with a side of ", side, ", of ", divide_up(8 * side * side, 1 << 20),
       " MiB each, and max_factor_dim is ", longest_side, "; raise that option, or ",
       other_forms(form, counts, has_cg));
}

std::string other_forms(Form form, RowCounts counts, bool has_cg) {
  std::string text = "try ";
  if (form != Form::parameters)
    text += concat("form=parameters, whose side is ", counts.columns, ", or ");
  if (form != Form::rows) text += concat("form=rows, whose side is ", counts.total, ", or ");
  if (has_cg)
    return text + (form != Form::cg ? "form=cg, which needs no such matrix" : "more ranks");
  return text + "a method that takes gradients, or products with JᵀJ, and needs no such matrix";
}

std::int64_t bytes_for_rows(const Executor& executor, const Comm& comm, Form form, bool by_qr,
                            bool keeps_rows, RowCounts counts, int models) {
  const std::int64_t ranks = comm.size();
  const std::int64_t width = counts.columns + 1;
  const std::int64_t own = keeps_rows ? counts.own * width : 0;
  std::int64_t doubles = 30 * width + 2 * (keeps_rows ? counts.own : 0);
  if (form == Form::cg) return 8 * (doubles + models * own);
  const bool is_by_rows = form == Form::rows;
  const std::int64_t side = is_by_rows ? counts.total : width;
  const std::int64_t depth = is_by_rows ? divide_up(width, ranks) : counts.own;
  const std::int64_t panel = side * std::min(depth, panel_length(executor, side, by_qr));
  const std::int64_t squares = (is_by_rows ? 2 : models + 1) + (ranks > 1 ? 1 : 0);
  doubles += squares * side * side + (is_by_rows || !keeps_rows ? panel : 0);
  if (by_qr) doubles += side * side + std::max(panel, side * side);
  const std::int64_t traded = is_by_rows && ranks > 1 ? side * depth : 0;
  doubles += models * std::max(own, traded) + (traded > 0 ? 2 * own + traded : 0);
  return 8 * doubles;
}

}  // namespace talweg::detail
