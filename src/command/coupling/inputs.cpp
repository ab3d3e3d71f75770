#include "command/coupling/inputs.hpp"

#include <cmath>

#include "command/formats/numbers.hpp"
#include "methods/solver.hpp"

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
        largest = std::max<double>(largest, std::abs(from[i]));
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
      counts_(standing.progress.counts) {}

void Inputs::check_fresh(const std::string& file) const {
  constexpr FileTime second = 1'000'000'000;
  const Progress& progress = standing_.progress;
  const bool answers_product = is_product(progress.request);
  FileTime asked = answers_product ? standing_.publication.time : standing_.publication.point_time;
  const FileStamp stamp = FileStamp::of(file);
  if (stamp.time % second == 0) asked -= asked % second;  // some file systems keep whole seconds
  const bool is_used_up =
      std::count(progress.used_up.begin(), progress.used_up.end(), stamp.hash) > 0;
  if (stamp.time >= asked && !is_used_up) return;
  refuse(file, " is stale: it ",
         is_used_up        ? "has not changed since the last step took it"
         : answers_product ? "is older than the direction"
                           : "is older than the parameters",
         ". Run the solver again, or touch the file if it does belong to this evaluation");
}

std::vector<Source> Inputs::find(const std::string& text, bool may_be_old) {
  std::string words;
  world_.on_root([&] {
    for (const Source& source : find_sources(text)) {
      for (const std::string& file : source.files()) {
        const std::uint64_t stamp = FileStamp::of(file).hash;
        if (!in_input_.emplace(stamp, source.details).second) refuse(file, " would count twice");
        const auto& outputs = standing_.publication.stamps;
        if (std::count(outputs.begin(), outputs.end(), stamp) > 0)
          refuse(file, " is one that Talweg has written, not the solver");
        if (may_be_old) continue;
        check_fresh(file);
        used_.insert(stamp);
      }
      words += source.path + '\0' + source.details + '\0';
    }
  });
  world_.comm().broadcast(words, 0);
  const std::vector<std::string_view> parts = split(words, '\0');
  std::vector<Source> found;
  for (std::size_t k = 0; k < parts.size(); k += 2)
    found.push_back({std::string(parts[k]), std::string(parts[k + 1])});
  return found;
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
    const std::vector<Source> some = about(label, [&] { return find(text, may_be_old); });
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
    const ArrayFile array = examine_together(world_, source, {&field.model, sum.global_shape});
    const bool narrows = size_of(array.encoding.type()) > size_of(sum.data.type);
    all_narrow = all_narrow && narrows;
    if (is_first && !narrows) {
      read_slab(world_, array, sum);
    } else {
      if (term.data.type != array.encoding.type()) term = sum.twin(world_, array.encoding.type());
      read_slab(world_, array, term);
      largest = std::max(largest, accumulate(sum.data, term.data, is_first));
    }
    is_first = false;
  }
  // A gradient that vanished on the way would look like a minimum.
  constexpr double smallest_with_digits = 1e-31;
  largest = world_.comm().all_reduced(largest, Reduce::max);
  if (all_narrow && largest > 0 && largest < smallest_with_digits) {
    refuse(label, " has entries of at most ", largest, ", which the parameter's float32 cannot ",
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
      for (const Source& source : find(text, false)) terms.push_back(read_number(world_, source));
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
  const Progress& last = standing_.progress;
  const bool has_moved = !method_.ends || next.point != last.point;
  next.point_time = has_moved ? 0 : standing_.publication.point_time;
  next.counts = counts_;
  if (has_moved || is_product(next.request)) next.used_up.assign(used_.begin(), used_.end());
}

}  // namespace talweg::command
