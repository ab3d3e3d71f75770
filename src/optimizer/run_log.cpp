#include "optimizer/run_log.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <system_error>
#include <utility>

#include "core/errors.hpp"
#include "core/tensors.hpp"

namespace talweg::detail {
namespace {

constexpr std::string_view header =
    "step,iteration,objective,gradient_norm,projected_gradient,lr,ending,cause";

std::string csv_row(const StepReport& report, std::int64_t iteration, double objective,
                    const std::vector<double>& point) {
  std::string row = concat(report.step, ",", iteration);
  for (const double value : {objective, report.gradient_norm, report.projected_gradient, report.lr})
    row += std::isnan(value) ? "," : concat(",", value);
  row += concat(",", report.running() ? "" : name_of(report.ending), ",",
                report.cause == Cause::none ? "" : name_of(report.cause));
  for (const double entry : point) row += concat(",", entry);
  return row + "\n";
}

/// Whether a row has that objective, to the digits that a spreadsheet keeps.
bool logs_objective(const std::string& row, double objective) {
  constexpr double shown_digits = 1e-2;
  const std::vector<std::string_view> fields = split(row, ',');
  if (fields.size() < 3 || fields[2].empty()) return std::isnan(objective);
  std::istringstream field{std::string(fields[2])};
  field.imbue(std::locale::classic());
  double logged = 0;
  return field >> logged ? std::abs(logged - objective) <= shown_digits * std::abs(objective)
                         : fields[2] == to_text(objective);
}

}  // namespace

std::string readable_line(const StepReport& report, std::int64_t iteration, double objective) {
  std::ostringstream line;
  line.imbue(std::locale::classic());
  line << std::scientific;
  const bool searches = !std::isnan(report.projected_gradient);
  if (searches) line << "iteration " << std::setw(5) << iteration << "  ";
  line << (searches ? "evaluation " : "step ") << std::setw(5)
       << (searches ? report.evaluations : report.step);
  if (report.products > 0) line << "  products " << std::setw(5) << report.products;
  if (!std::isnan(objective)) line << "  objective " << std::setprecision(8) << objective;
  const double gradient = searches ? report.projected_gradient : report.gradient_norm;
  if (!std::isnan(gradient)) line << "  gradient " << std::setprecision(2) << gradient;
  if (report.constraints.size() > 0 && !std::isnan(report.violation))
    line << "  violation " << report.violation << "  optimality " << report.optimality;
  if (!std::isnan(report.lr)) line << "  lr " << std::setprecision(2) << report.lr;
  if (!report.running() || report.solve_unfinished || report.blocks_overflowed > 0)
    line << "\n" << report.text();
  return line.str() + "\n";
}

RunLog::RunLog(std::string target, const std::vector<std::string>& columns)
    : header_(header), columns_(length(columns)) {
  for (const std::string& column : columns) header_ += "," + column;
  const std::string lower = lower_case(target);
  if (lower == "stdout") return;
  if (std::filesystem::path(lower).extension() != ".csv") {
    fail(ErrorCode::invalid_option, "option \"log\" is ", quote(target),
         "; it takes none, stdout or a path that ends in .csv");
  }
  // The caller may change the working folder later.
  path_ = std::filesystem::absolute(std::move(target)).string();
  std::string first(header.size() + 5, '\0');  // a spreadsheet may have added a byte-order mark
  std::ifstream file(path_, std::ios::binary);
  first.resize(static_cast<std::size_t>(file.read(first.data(), length(first)).gcount()));
  const bool is_cut_short = header_.substr(0, first.size()) == first;
  // A log that has begun without the further columns stays so.
  if (!is_cut_short && first.find(concat(header, ",")) == std::string::npos) columns_ = 0;
  if (columns_ == 0) header_ = header;
  if (!is_cut_short && first.find(header) == std::string::npos) {
    fail(ErrorCode::io, "cannot log to ", path_, ", whose first line is not \"", header,
         "\"; move that file away, or choose another name");
  }
  append("");
}

void RunLog::resume_at(std::int64_t step, double objective) {
  resumed_ = {step, objective};
  unwritten_.clear();
  expected_.clear();
  is_whole_ = false;
}

void RunLog::write(const StepReport& report, std::int64_t iteration, double objective,
                   const std::vector<double>& point) {
  if (!is_file()) {
    std::cout << readable_line(report, iteration, objective) << std::flush;
    return;
  }
  const std::string row = csv_row(report, iteration, objective, point);
  unwritten_ += row;
  if (!std::exchange(is_whole_, false)) take_up_file();
  resumed_.reset();
  if (!expected_.empty() && expected_.front() == row) {
    expected_.pop_front();
  } else {
    expected_.clear();
    append(unwritten_);
  }
  if (expected_.empty()) unwritten_.clear();
  is_whole_ = true;
}

/// Removes a last row that a kill has cut short, and does what `resume_at` says. The file's last
/// run consists of the rows at its end whose steps keep rising.
void RunLog::take_up_file() {
  std::ifstream file(path_, std::ios::binary);
  std::uintmax_t read = 0;
  std::uintmax_t kept = 0;
  std::uintmax_t end_at_point = 0;  // of the last run's rows up to the point, if it has passed that
  std::int64_t before = 0;
  bool lacks_line_end = false;
  for (std::string line; std::getline(file, line);) {
    read += line.size() + (file.eof() ? 0 : 1);
    std::int64_t step = 0;
    std::from_chars(line.data(), line.data() + line.size(), step);
    const bool is_cut = file.eof() && std::count(line.begin(), line.end(), ',') <
                                          std::count(header.begin(), header.end(), ',') + columns_;
    if (is_cut || line.find_first_not_of(", \t\r") == std::string::npos) continue;
    kept = read;
    lacks_line_end = file.eof();
    if (step <= std::exchange(before, step)) {
      end_at_point = 0;
      expected_.clear();
    }
    if (!resumed_ || step == 0) continue;
    if (resumed_->step == 0) expected_.push_back(line + "\n");
    if (step <= resumed_->step) end_at_point = logs_objective(line, resumed_->objective) ? read : 0;
  }
  const std::uintmax_t size = end_at_point > 0 ? end_at_point : kept;
  std::error_code error;
  if (size < read) std::filesystem::resize_file(path_, size, error);
  if (error) fail(ErrorCode::io, "cannot shorten the log ", path_, ": ", error.message());
  if (lacks_line_end && size == kept) append("\n");
}

void RunLog::append(const std::string& text) const {
  std::ofstream file(path_, std::ios::binary | std::ios::app | std::ios::ate);
  // A full disk may have cut the header short.
  const std::streamoff written = file.tellp();
  if (written >= 0 && written <= length(header_)) file << header_.substr(written) << "\n";
  file << text << std::flush;
  if (!file)
    fail(ErrorCode::io, "cannot write the log ", path_, ": ",
         std::generic_category().message(errno));
}

}  // namespace talweg::detail
