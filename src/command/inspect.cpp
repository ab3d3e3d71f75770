// talweg info, and talweg verify.

#include <iostream>

#include <talweg/report.hpp>

#include "command/commands.hpp"
#include "command/json.hpp"
#include "core/assignments.hpp"
#include "persistence/upgrade.hpp"

namespace talweg::command {
namespace {

using namespace detail;

std::int64_t bytes_of(const StoredArray& array) {
  return array.shape.count() * size_of(array.type);
}

std::int64_t bytes_of(const Record& record) {
  std::int64_t bytes = 0;
  for (const auto& [name, array] : record.arrays) bytes += bytes_of(array);
  return bytes;
}

std::string options_json(const Record& record) {
  json::Members members;
  for (const auto& [key, value] : Assignments(record.get<std::string>("options")))
    members.emplace_back(key, json::string(value));
  return json::object(members);
}

json::Members array_members(const std::string& name, const StoredArray& array) {
  std::vector<std::string> extents;
  for (const std::int64_t extent : array.shape) extents.push_back(to_text(extent));
  return {{"name", json::string(name)},
          {"shape", json::array(extents)},
          {"type", json::string(to_text(array.type))}};
}

std::string arrays_json(const Record& record) {
  std::vector<std::string> items;
  for (const auto& [name, array] : record.arrays) {
    json::Members members = array_members(name, array);
    members.emplace_back("bytes", to_text(bytes_of(array)));
    items.push_back(json::object(members));
  }
  return json::array(items);
}

void print_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t k = 0; k < row.size(); ++k) widths[k] = std::max(widths[k], row[k].size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t k = 0; k < row.size(); ++k)
      line += row[k] + std::string(widths[k] + 2 - row[k].size(), ' ');
    std::cout << line.substr(0, line.find_last_not_of(' ') + 1) << "\n";
  }
}

/// Where the run stood. Only L-BFGS has iterations apart from its steps.
StepReport last_report(Contents contents) {
  upgrade(contents);
  const Record& root = contents.root;
  StepReport report;
  report.step = root.get<std::int64_t>("step");
  report.objective = root.get<double>("objective");
  report.iterations = contents.shared.count("lbfgs") > 0
                          ? std::max<std::int64_t>(root.get<std::int64_t>("iterations"), 0)
                          : report.step;
  report.ending = static_cast<Ending>(root.get<std::int64_t>("ending"));
  report.cause = static_cast<Cause>(root.get<std::int64_t>("cause"));
  report.status = status_of(report.ending);
  return report;
}

}  // namespace

ExitCode info(const Arguments& arguments) {
  const Contents contents = open_checkpoint(arguments.words[0]).contents();
  const Record& root = contents.root;
  const Assignments options(root.get<std::string>("options"));
  const std::string method = options.find("method") != nullptr ? *options.find("method") : "";
  std::int64_t total = bytes_of(root);
  std::vector<std::string> items;
  std::vector<std::vector<std::string>> rows{
      {"name", "shape", "type", "method", "updates", "bytes", "own options"}};
  for (const auto& [name, record] : contents.parameters) {
    const StoredArray& values = record.arrays.at("values");
    const auto& own_method = record.get<std::string>("method");
    const std::string step = to_text(record.get<std::int64_t>("step"));
    total += bytes_of(record);
    rows.push_back({name, to_text(values.shape), to_text(values.type), own_method, step,
                    to_text(bytes_of(record)), record.get<std::string>("options")});
    json::Members members = array_members(name, values);
    members.insert(members.end(), {{"method", json::string(own_method)},
                                   {"step", step},
                                   {"bytes", to_text(bytes_of(record))},
                                   {"options", options_json(record)},
                                   {"arrays", arrays_json(record)}});
    items.push_back(json::object(members));
  }
  for (const auto& [name, record] : contents.shared) {
    total += bytes_of(record);
    rows.push_back({name, "", "", "(state)", "", to_text(bytes_of(record)), ""});
  }
  for (const auto& [name, array] : root.arrays)
    rows.push_back({name, to_text(array.shape), to_text(array.type), "(extra)", "",
                    to_text(bytes_of(array)), ""});

  const StepReport report = last_report(contents);
  const std::string step = to_text(report.step);
  if (arguments.json) {
    std::cout << json::object({{"format_version", to_text(format_version)},
                               {"method", json::string(method)},
                               {"step", step},
                               {"iterations", to_text(report.iterations)},
                               {"objective", json::number(report.objective)},
                               {"ending", json::string(name_of(report.ending))},
                               {"cause", json::string(name_of(report.cause))},
                               {"bytes", to_text(total)},
                               {"options", options_json(root)},
                               {"parameters", json::array(items)},
                               {"extras", arrays_json(root)}})
              << "\n";
    return fine;
  }
  print_table({{"method", method},
               {"step", step},
               {"iterations", to_text(report.iterations)},
               {"objective", std::isnan(report.objective) ? "unknown" : to_text(report.objective)},
               {"ending", report.running() ? "none" : report.text()},
               {"bytes", to_text(total)},
               {"options", options.text()}});
  std::cout << "\n";
  print_table(rows);
  return fine;
}

ExitCode verify(const Arguments& arguments) {
  ExitCode code = fine;
  std::vector<std::string> items;
  for (const std::string& path : arguments.words) {
    json::Members members{{"path", json::string(path)}, {"ok", "true"}};
    std::string line = path + ": ok";
    try {
      CheckpointReader reader = open_checkpoint(path);
      with_context([&] { reader.verify(); }, [&] { return path; });
    } catch (const Error& error) {
      code = std::max(
          code, error.code() == ErrorCode::checkpoint_damaged ? damaged_or_different : trouble);
      line = reason(error);
      members.back().second = "false";
      members.emplace_back("error", json::string(line));
    }
    items.push_back(json::object(members));
    if (!arguments.json) std::cout << line << "\n";
  }
  if (arguments.json) std::cout << json::array(items) << "\n";
  return code;
}

}  // namespace talweg::command
