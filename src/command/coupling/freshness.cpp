#include "command/coupling/freshness.hpp"

#include "checkpoint/checksum.hpp"
#include "command/coupling/run_folder.hpp"
#include "methods/solver.hpp"

namespace talweg::command {
namespace {

/// Some file systems keep whole seconds.
bool is_older(FileTime time, FileTime asked) {
  constexpr FileTime second = 1'000'000'000;
  return time < (time % second == 0 ? asked - asked % second : asked);
}

}  // namespace

std::uint64_t checksum_of_file(const std::string& path) {
  constexpr std::int64_t stretch = 1 << 20;
  constexpr std::int64_t most_stretches = 64;
  const InputFile file(path);
  const std::int64_t pitch = std::max(stretch, divide_up(file.size(), 8 * most_stretches) * 8);
  auto sum = static_cast<std::uint64_t>(file.size());
  for (std::int64_t at = 0; at < file.size(); at += pitch) {
    std::string bytes = file.read(at, stretch);
    const std::int64_t words = divide_up(length(bytes), 8);
    bytes.resize(8 * words);
    sum += detail::checksum_of(nullptr, ScalarType::int64, {at / 8, at / 8 + words}, bytes.data());
  }
  return sum;
}

void check_belongs_to_point(const std::string& file, const std::filesystem::path& parameters) {
  const fs::path folder = parameters.parent_path();
  const fs::path within = fs::weakly_canonical(fs::absolute(file).parent_path())
                              .lexically_relative(fs::weakly_canonical(fs::absolute(folder)));
  if (within.empty() || *within.begin() == "..")
    refuse(file, " is not in ", folder.string(), ", so it may belong to another point");
  if (is_older(FileStamp::of(file).time, FileStamp::of(parameters).time))
    refuse(file, " is stale: it is older than its point. Run the solver again, or touch the file ",
           "if it does belong to this point");
}

void Freshness::take(const std::string& label, const std::string& file) {
  const auto refuse_as_stale = [&](std::string_view why, std::string_view first = "") {
    refuse(file, " is stale: it ", why, ". ", first,
           "Run the solver again, or touch the file if it does belong to this evaluation");
  };
  const bool answers_product = is_product(progress_.request);
  const FileTime asked = answers_product ? publication_.time : publication_.point_time;
  const FileStamp stamp = FileStamp::of(file);
  if (is_older(stamp.time, asked))
    refuse_as_stale(answers_product ? "is older than the direction"
                                    : "is older than the parameters");

  const auto [place, is_new] = by_path_.try_emplace(file);
  if (is_new) place->second = {about(file, [&] { return checksum_of_file(file); }), stamp.hash};
  const TakenFile own = place->second;
  for (const auto& [unused, files] : progress_.taken) {
    for (const TakenFile& earlier : files) {
      if (earlier.may_serve_again || earlier.checksum != own.checksum) continue;
      if (earlier.stamp == own.stamp) refuse_as_stale("has not changed since a step took it");
      if (stamp.time <= publication_.copy_time) {
        refuse_as_stale("holds an earlier answer, and the run has been copied since",
                        publication_.copy_time == not_yet ? "Call talweg status first. " : "");
      }
    }
  }
  taken_[label].push_back(own);
}

void Freshness::hand_on(Progress& next, bool has_moved) const {
  for (const auto& [file, taken] : by_path_) {
    if (FileStamp::of(file).hash != taken.stamp)
      refuse(file, " has changed while it was being read; let the solver finish first");
  }
  const bool asks_anew = has_moved || is_product(progress_.request) || is_product(next.request);
  next.point_time = has_moved ? 0 : publication_.point_time;
  next.copy_time = publication_.copy_time;
  next.taken = progress_.taken;
  for (const auto& [label, files] : taken_) next.taken[label] = files;
  for (auto& [label, files] : next.taken) {
    for (TakenFile& file : files) file.may_serve_again = file.may_serve_again && !asks_anew;
  }
}

std::vector<TakenFile> used_up_by(const Progress& progress) {
  std::vector<TakenFile> all;
  for (const auto& [label, files] : progress.taken) {
    for (const TakenFile& file : files) all.push_back({file.checksum, file.stamp, false});
  }
  return all;
}

}  // namespace talweg::command
