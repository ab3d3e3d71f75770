#include "command/coupling/inputs.hpp"

#include <cmath>

#include "command/formats/numbers.hpp"

namespace talweg::command {
namespace {

/// Adds `term` to `sum`, or copies it if `is_first`. Returns its largest magnitude.
double accumulate(const Tensor& sum, const Tensor& term, bool is_first) {
  return with_real_type(sum.type, [&](auto sum_zero) {
    return with_real_type(term.type, [&](auto term_zero) {
      using Sum = decltype(sum_zero);
      auto* to = static_cast<Sum*>(sum.data);
      const auto* from = static_cast<const decltype(term_zero)*>(term.data);
      double largest = 0;
      for (std::int64_t i = 0, count = sum.size(); i < count; ++i) {
        to[i] = static_cast<Sum>(is_first ? from[i] : to[i] + from[i]);
        if (std::isfinite(from[i])) largest = std::max<double>(largest, std::abs(from[i]));
      }
      return largest;
    });
  });
}

}  // namespace

Inputs::Inputs(const Run& run, const Standing& standing, std::optional<std::int64_t> shots)
    : world_(run.world),
      method_(run.method),
      standing_(standing),
      shots_(shots),
      counts_(standing.progress.counts),
      freshness_(standing.progress, standing.publication) {}

std::vector<Source> Inputs::find(const std::string& label, const std::string& text,
                                 bool may_be_old) {
  return find_together(world_, text, [&](const Source& source) {
    for (const std::string& file : source.files()) {
      const std::uint64_t stamp = FileStamp::of(file).hash;
      if (!in_input_.emplace(stamp, source.details).second) refuse(file, " would count twice");
      const auto& outputs = standing_.publication.stamps;
      if (std::count(outputs.begin(), outputs.end(), stamp) > 0)
        refuse(file, " is one that Talweg has written, not the solver");
      if (may_be_old) continue;
      point_.empty() ? freshness_.take(label, file) : check_belongs_to_point(file, point_);
    }
  });
}

std::int64_t Inputs::last_count(const std::string& label) const {
  const auto found = counts_.find(label);
  return found == counts_.end() ? 0 : found->second;
}

void Inputs::check_count(const std::string& label, std::int64_t count, std::string_view things) {
  const std::int64_t before = last_count(label);
  if (method_.ends && before > 0 && before != count)
    refuse(label, " has ", count, " ", things, " now, and had ", before, " before");
  counts_[label] = count;
}

void Inputs::check_terms(const std::string& label, std::int64_t count) {
  if (shots_ && count != *shots_)
    refuse(label, " has ", count, count == 1 ? " term" : " terms", ", and --shots says ", *shots_);
  if (shots_) counts_.erase(label);
  terms_[label] = count;
  try {
    check_count(label, count, count == 1 ? "term" : "terms");
  } catch (const Error& error) {
    refuse(reason(error), ". If no shot is missing, add --shots ", count);
  }
}

std::vector<Source> Inputs::sources(const std::string& label, const Texts& texts, bool may_be_old) {
  if (texts.empty()) refuse("this step needs ", label);
  in_input_.clear();
  std::vector<Source> all;
  for (const std::string& text : texts) {
    const std::vector<Source> some = about(label, [&] { return find(label, text, may_be_old); });
    all.insert(all.end(), some.begin(), some.end());
  }
  check_terms(label, length(all));
  return all;
}

void Inputs::add_up(const std::string& label, const Texts& texts, const Field& field,
                    const Slab& sum) {
  Slab term;
  double largest = 0;
  bool is_first = true;
  bool all_narrow = true;
  for (const Source& source : sources(label, texts)) {
    const ArrayFile array = examine_together(world_, source, field.like_values());
    const bool narrows = size_of(array.encoding.type()) > size_of(sum.data.type);
    all_narrow = all_narrow && narrows;
    if (is_first && !narrows) {
      field.mask.read(world_, array, sum);
    } else {
      if (term.data.type != array.encoding.type()) term = sum.twin(world_, array.encoding.type());
      field.mask.read(world_, array, term);
      largest = std::max(largest, accumulate(sum.data, term.data, is_first));
    }
    is_first = false;
  }
  // A gradient that vanished on the way would look like a minimum.
  constexpr double smallest_with_digits = 1e-31;
  largest = world_.comm().all_reduced(largest, Reduce::max);
  const bool overflows =
      sum.data.type == ScalarType::float32 && largest > std::numeric_limits<float>::max();
  if (overflows || (all_narrow && largest > 0 && largest < smallest_with_digits)) {
    refuse(label, " has entries of ", overflows ? "up to " : "at most ", largest,
           ", which the parameter's float32 cannot ",
           "hold; start the run from float64, or multiply the objective by a constant");
  }
}

double Inputs::add_up(const std::string& label, const Texts& texts) {
  if (texts.empty()) refuse("this step needs ", label);
  in_input_.clear();
  std::vector<double> terms;
  about(label, [&] {
    for (const std::string& text : texts) {
      if (is_number(text)) {
        terms.push_back(parse_number(text));
        continue;
      }
      for (const Source& source : find(label, text, false))
        terms.push_back(read_number(world_, source));
    }
  });
  double sum = 0;
  for (const double term : terms) sum += term;
  const bool is_given_whole = shots_ && terms.size() == 1 && is_number(texts.front());
  if (std::isfinite(sum) && !is_given_whole) check_terms(label, length(terms));
  return sum;
}

std::string Inputs::describe_terms() const {
  std::string text;
  bool has_sum = false;
  for (const auto& [label, count] : terms_) {
    text += concat(label, " has ", count, count == 1 ? " term.\n" : " terms.\n");
    has_sum = has_sum || count > 1;
  }
  return has_sum ? text : "";
}

void Inputs::hand_on(Progress& next) const {
  next.counts = counts_;
  freshness_.hand_on(next, !method_.ends || next.point != standing_.progress.point);
}

}  // namespace talweg::command
