// talweg info, and talweg verify.

#include <iostream>

#include <talweg/report.hpp>

#include "command/commands.hpp"
#include "core/assignments.hpp"
#include "methods/recipe.hpp"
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

Json options_json(const Record& record) {
  Json options = Json::object();
  for (const auto& [key, value] : Assignments(record.get<std::string>("options")))
    options[key] = value;
  return options;
}

Json array_json(const std::string& name, const StoredArray& array) {
  return {{"name", name},
          {"shape", std::vector<std::int64_t>(array.shape.begin(), array.shape.end())},
          {"type", to_text(array.type)},
          {"bytes", bytes_of(array)}};
}

Json arrays_json(const Record& record) {
  Json items = Json::array();
  for (const auto& [name, array] : record.arrays) items.push_back(array_json(name, array));
  return items;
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

/// Where the run stood. Only a method that ends has iterations apart from its steps.
StepReport last_report(Contents contents) {
  upgrade(contents);
  const Position position = stored_position(contents);
  const Method& method = method_named_in(Assignments(contents.root.get<std::string>("options")));
  StepReport report;
  report.step = position.step;
  report.objective = position.objective;
  report.iterations = method.ends ? std::max<std::int64_t>(position.iterations, 0) : position.step;
  report.ending = position.ending;
  report.cause = position.cause;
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
  Json items = Json::array();
  std::vector<std::vector<std::string>> rows{
      {"name", "shape", "type", "method", "updates", "bytes", "own options"}};
  for (const auto& [name, record] : contents.parameters) {
    const StoredArray& values = record.arrays.at("values");
    const auto& own_method = record.get<std::string>("method");
    const std::int64_t step = record.get<std::int64_t>("step");
    total += bytes_of(record);
    rows.push_back({name, to_text(values.shape), to_text(values.type), own_method, to_text(step),
                    to_text(bytes_of(record)), record.get<std::string>("options")});
    items.push_back(array_json(name, values));
    items.back().update({{"method", own_method},
                         {"step", step},
                         {"bytes", bytes_of(record)},
                         {"options", options_json(record)},
                         {"arrays", arrays_json(record)}});
  }
  for (const auto& [name, record] : contents.shared) {
    if (name == run_record) continue;
    total += bytes_of(record);
    rows.push_back({name, "", "", "(state)", "", to_text(bytes_of(record)), ""});
  }
  for (const auto& [name, array] : root.arrays)
    rows.push_back({name, to_text(array.shape), to_text(array.type), "(extra)", "",
                    to_text(bytes_of(array)), ""});

  const StepReport report = last_report(contents);
  if (arguments.json) {
    print_json({{"format_version", format_version_of(contents)},
                {"method", method},
                {"step", report.step},
                {"iterations", report.iterations},
                {"objective", report.objective},
                {"ending", name_of(report.ending)},
                {"cause", name_of(report.cause)},
                {"bytes", total},
                {"options", options_json(root)},
                {"parameters", items},
                {"extras", arrays_json(root)}});
    return fine;
  }
  print_table({{"method", method},
               {"step", to_text(report.step)},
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
  Json items = Json::array();
  for (const std::string& path : arguments.words) {
    Json item{{"path", path}, {"ok", true}};
    std::string line = path + ": ok";
    try {
      CheckpointReader reader = open_checkpoint(path);
      with_context([&] { reader.verify(); }, [&] { return path; });
    } catch (const Error& error) {
      code = std::max(
          code, error.code() == ErrorCode::checkpoint_damaged ? damaged_or_different : trouble);
      line = reason(error);
      item.update({{"ok", false}, {"error", line}});
    }
    items.push_back(item);
    if (!arguments.json) std::cout << line << "\n";
  }
  if (arguments.json) print_json(items);
  return code;
}

}  // namespace talweg::command
