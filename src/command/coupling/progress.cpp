#include "command/coupling/progress.hpp"

#include <filesystem>
#include <iostream>
#include <utility>

#include "command/world.hpp"

namespace talweg::command {
namespace {

struct RequestWords {
  const char *name, *need;
};

constexpr RequestWords request_words[] = {
    {"none", ""},
    {"evaluation", "an evaluation with derivatives"},
    {"objective", "the objective"},
    {"product", "the product of the curvature with the direction"},
    {"preconditioner", "the product of the preconditioner with the direction"},
    {"residuals", "the residuals, without their Jacobian"},
    {"values", "the objective and the constraints, without gradients"},
    {"differences", "the objective and the constraints, without gradients"}};

constexpr const char* status_names[] = {"running", "converged", "stopped"};

std::string word_for(const Json& value, const char* separator = ",") {
  if (value.is_array()) {
    std::string words;
    for (const Json& item : value) words += concat(words.empty() ? "" : separator, item.dump());
    return words;
  }
  return value.is_string() ? value.get<std::string>() : value.is_null() ? "nan" : value.dump();
}

}  // namespace

nlohmann::json describe_report(const StepReport& report) {
  nlohmann::json constraints = nlohmann::json::object();
  for (const ConstraintReport& one : report.constraints) {
    constraints[one.name] = {
        {"value", one.value}, {"multiplier", one.multiplier}, {"violation", one.violation}};
  }
  const bool searches = report.evaluations > 0;
  return {{"iterations", searches ? report.iterations : report.step},
          {"objective", searches ? report.best_objective : report.objective},
          {"ending", name_of(report.ending)},
          {"cause", name_of(report.cause)},
          {"text", report.text()},
          {"constraints", constraints}};
}

void show(const Progress& progress, const Arguments& arguments, const std::string& news) {
  const RequestWords& request = request_words[static_cast<int>(progress.request)];
  Json fields{{"status", status_names[static_cast<int>(progress.status)]},
              {"evaluation", progress.completed + 1},
              {"request", request.name},
              {"statistics", progress.wants_statistics}};
  for (const char* key : {"iterations", "objective", "ending", "cause"})
    fields[key] = progress.report.at(key);
  const bool is_running = progress.status == Status::running;
  if (progress.last_point > 0)
    fields["points"] = is_running ? Json(progress.points) : Json::array();
  if (arguments.has("--get")) {
    const std::string& key = arguments.all("--get").back();
    if (!fields.contains(key)) refuse("--get takes a key of the last line of talweg status");
    const std::string words = arguments.json ? fields[key].dump() : word_for(fields[key], "\n");
    std::cout << words << (words.empty() ? "" : "\n");
  } else if (arguments.json) {
    for (const char* key : {"text", "constraints"}) fields[key] = progress.report.at(key);
    fields["files"] = progress.outputs;
    print_json(fields);
  } else {
    std::cout << news;
    for (const auto& one : progress.report.at("constraints").items()) {
      std::cout << "The constraint " << quote(one.key()) << " is " << word_for(one.value()["value"])
                << ", with the multiplier " << word_for(one.value()["multiplier"]) << ".\n";
    }
    if (is_running && !progress.points.empty()) {
      std::cout << "Next, the folders in "
                << (std::filesystem::path(arguments.words[0]) / "points").string()
                << " need a run: " << word_for(progress.points, ", ") << ".\n";
    } else if (is_running) {
      std::cout << "Next, --evaluation " << progress.completed + 1 << " must bring " << request.need
                << (progress.wants_statistics ? ", and the layers' statistics" : "") << ".\n";
    } else {
      std::cout << word_for(progress.report.at("text")) << "\n"
                << progress.report.value("results", "");
      if (!progress.points.empty())
        std::cout << "Point " << progress.points.front() << " is the result.\n";
    }
    const char* space = "";
    for (const auto& field : fields.items())
      std::cout << std::exchange(space, " ") << field.key() << "=" << word_for(field.value());
    std::cout << "\n";
  }
}

}  // namespace talweg::command
