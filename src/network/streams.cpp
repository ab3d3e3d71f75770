#include "network/streams.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <sstream>

#include "core/errors.hpp"

namespace talweg::detail {
namespace {

constexpr std::int64_t most_summands = 4096;

/// The summands of one term.
using Term = std::vector<InputStream>;

/// Reads "d3" or "d0d1". Returns the value's stream if the text is neither.
InputStream read_derivative(std::string_view text) {
  InputStream found;
  for (int* input : {&found.first, &found.second}) {
    if (text.empty()) break;
    const auto [end, error] = std::from_chars(text.data() + 1, text.data() + text.size(), *input);
    if (text[0] != 'd' || error != std::errc() || *input < 0) return {};
    text.remove_prefix(end - text.data());
  }
  return text.empty() ? found : InputStream();
}

Term read_sum(const std::string& word, int inputs) {
  Term term;
  for (const std::string_view part : split(word, '+')) {
    const InputStream summand = term.emplace_back(read_derivative(part));
    if (std::max(summand.first, summand.second) >= inputs)
      fail(ErrorCode::invalid_argument, "the term ", quote(word), " names an input that the ",
           "network lacks; its inputs are 0 to ", inputs - 1);
    if (summand.first < 0 || (summand.second < 0 && part != word)) term.clear();
    if (term.empty()) break;
  }
  if (term.empty() || word.front() == '+' || word.back() == '+')
    fail(ErrorCode::invalid_argument, quote(word), " is no term; write value, gradient, hessian, ",
         "laplacian, d0, d0d1, or a sum of second derivatives without spaces, such as d0d0+d1d1");
  return term;
}

std::vector<Term> read_terms(std::string_view wanted, int inputs) {
  std::string text = lower_case(wanted);
  std::replace(text.begin(), text.end(), ',', ' ');
  std::istringstream words(text);
  std::vector<Term> terms;
  std::int64_t summands = 0;
  const auto add = [&](Term term) {
    summands += length(term);
    if (summands > most_summands)
      fail(ErrorCode::invalid_argument, "the terms have over ", most_summands, " derivatives");
    terms.push_back(std::move(term));
  };
  for (std::string word; words >> word;) {
    if (word == "value") {
      add(Term(1));
    } else if (word == "gradient") {
      for (int i = 0; i < inputs; ++i) add({InputStream{i}});
    } else if (word == "hessian") {
      for (int i = 0; i < inputs; ++i) {
        for (int j = 0; j < inputs; ++j) add({InputStream{i, j}});
      }
    } else if (word == "laplacian") {
      Term term;
      for (int i = 0; i < inputs; ++i) term.push_back({i, i});
      add(term);
    } else {
      add(read_sum(word, inputs));
    }
  }
  if (terms.empty()) fail(ErrorCode::invalid_argument, "no term is listed, such as value or d0");
  return terms;
}

}  // namespace

Streams::Streams(const Executor& executor, std::string_view wanted, int inputs) {
  const std::vector<Term> terms = read_terms(wanted, inputs);
  std::vector<InputStream> streams(1);
  std::map<int, int> along;
  along[-1] = 0;
  for (const Term& term : terms) {
    for (const InputStream& summand : term) {
      for (const int input : {summand.first, summand.second}) {
        if (along.emplace(input, length(streams)).second) streams.push_back({input});
      }
    }
  }
  firsts_ = static_cast<int>(streams.size()) - 1;

  std::vector<Summand> summands;
  std::vector<int> stream_of_term;
  std::map<std::vector<std::pair<int, int>>, int> sums;  // d0d1 and d1d0 share a stream
  for (const Term& term : terms) {
    if (term[0].second < 0) {
      stream_of_term.push_back(along[term[0].first]);
      continue;
    }
    std::vector<std::pair<int, int>> pairs;
    for (const InputStream& one : term) pairs.emplace_back(std::minmax(one.first, one.second));
    const auto [sum, is_new] = sums.emplace(pairs, length(streams));
    stream_of_term.push_back(sum->second);
    if (!is_new) continue;
    streams.push_back(term[0]);
    for (const auto& [left, right] : pairs)
      summands.push_back({sum->second, along[left], along[right]});
  }
  const std::string label = "talweg::network::streams";
  streams_ = {executor, label, std::move(streams)};
  summands_ = {executor, label, std::move(summands)};
  stream_of_term_ = {executor, label, std::move(stream_of_term)};
}

StreamArrays Streams::arrays() const {
  return {streams_.input(),
          summands_.input(),
          stream_of_term_.input(),
          static_cast<int>(streams_.size()),
          firsts_,
          static_cast<int>(summands_.size()),
          static_cast<int>(stream_of_term_.size())};
}

}  // namespace talweg::detail
