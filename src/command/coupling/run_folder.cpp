#include "command/coupling/run_folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <random>
#include <set>

#include "core/hash.hpp"

namespace talweg::command {
namespace {

constexpr const char* progress_name = "progress.json";
constexpr const char* publication_name = "publication.json";

void write_json(const fs::path& path, const nlohmann::json& value) {
  about(path.string(), [&] {
    const std::string text = value.dump(1) + "\n";
    Replacement replacement(path);
    create_file(replacement.temporary_path()).write(0, text.data(), length(text));
    sync_file(replacement.temporary_path());
    replacement.commit();
  });
}

/// `added` has the fields that an earlier release did not write.
template <class Value>
Value read_json(const fs::path& path, nlohmann::json added = nlohmann::json::object()) {
  return about(path.string(), [&] {
    const InputFile file(path);
    try {
      added.update(nlohmann::json::parse(file.read(0, file.size())));
      return added.get<Value>();
    } catch (const nlohmann::json::exception& error) {
      fail(ErrorCode::io, "it is damaged (", error.what(), ")");
    }
  });
}

/// Calls `visit(number, is_draft, path)` for each folder of a step.
template <class Visit>
void for_states(const fs::path& state, const Visit& visit) {
  if (!fs::is_directory(state)) return;
  for (const fs::path& path : std::vector<fs::path>(fs::directory_iterator(state), {})) {
    const std::string name = path.filename();
    std::int64_t number = -1;
    std::from_chars(name.data(), name.data() + name.size(), number);
    const bool is_draft = name.rfind(concat(number, ".draft."), 0) == 0;
    if (number >= 0 && (is_draft || name == to_text(number))) visit(number, is_draft, path);
  }
}

}  // namespace

FileStamp FileStamp::of(const fs::path& path) {
  // NFS caches a file's times until the file is opened.
  ::close(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return {};
#ifdef __APPLE__
  const timespec changed = status.st_mtimespec;
#else
  const timespec changed = status.st_mtim;
#endif
  const FileTime time = changed.tv_sec * FileTime{1'000'000'000} + changed.tv_nsec;
  return {Hash().word(status.st_ino).integer(status.st_size).integer(time).value() | 1U, time};
}

Draft::Draft(const fs::path& state, std::int64_t number)
    : path_(state / concat(number, ".draft.", std::random_device()())) {
  fs::create_directories(path_ / RunFolder::outbox_name);
}

Draft::~Draft() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

RunFolder::RunFolder(const std::string& path) : path_(path) {
  if (path.empty()) refuse("the name of the run's folder is empty");
}

std::optional<std::int64_t> RunFolder::latest() const {
  std::optional<std::int64_t> found;
  for_states(state(), [&](std::int64_t number, bool is_draft, const fs::path&) {
    if (!is_draft) found = std::max(found.value_or(0), number);
  });
  return found;
}

std::int64_t RunFolder::require_latest() const {
  if (const std::optional<std::int64_t> found = latest()) return *found;
  fail(ErrorCode::io, "there is no run in ", path_.string(), "; make one with talweg init");
}

void RunFolder::lock() {
  const fs::path path = state() / "lock";
  fs::create_directories(state());
  about(path.string(), [&] { lock_.emplace(path, Descriptor::For::creating); });
  // Where the file system has no locks, the rename in `commit` still lets only one process through.
  [[maybe_unused]] const int result = ::lockf(lock_->number(), F_LOCK, 0);
}

void RunFolder::commit_setup(const Draft& draft, const Setup& setup) const {
  write_json(draft.path() / "setup" / "setup.json", setup);
  if (fs::exists(setup_folder() / "setup.json"))  // an init was killed just here
    fs::rename(setup_folder(), draft.path() / "unfinished");
  fs::rename(draft.path() / "setup", setup_folder());
  fs::remove_all(draft.path() / "unfinished");
}

void RunFolder::commit(const Draft& draft, const Progress& progress) const {
  for (const auto& entry : fs::recursive_directory_iterator(draft.path())) {
    if (entry.is_directory()) sync_folder(entry.path());
  }
  write_json(draft.path() / progress_name, progress);
  std::error_code error;
  fs::rename(draft.path(), after(progress.completed), error);
  if (error) {
    fail(ErrorCode::io, "cannot keep this step as ", after(progress.completed).string(), ": ",
         error.message(), ". Another job may have taken it; run this command again");
  }
  sync_folder(state());
}

bool RunFolder::is_published(std::int64_t evaluation) const {
  return fs::exists(after(evaluation) / publication_name);
}

void RunFolder::deliver(const fs::path& outbox, std::int64_t evaluation,
                        Publication publication) const {
  std::set<fs::path> folders;
  publication.stamps.clear();
  for (const std::string& name : progress(evaluation).outputs) {
    const fs::path place = path_ / name;
    if (folders.insert(place.parent_path()).second) fs::create_directories(place.parent_path());
    if (fs::exists(outbox / name)) fs::rename(outbox / name, place);
    publication.stamps.push_back(FileStamp::of(place).hash);
  }
  for (const fs::path& folder : folders) sync_folder(folder);
  date(evaluation, std::move(publication));
}

void RunFolder::date(std::int64_t evaluation, Publication publication) const {
  const fs::path clock = after(evaluation) / "clock";
  create_file(clock);
  const FileTime now = FileStamp::of(clock).time;
  fs::remove(clock);
  if (publication.time == 0) publication.time = now;
  publication.point_time =
      publication.point_time == 0 ? now : std::min(publication.point_time, now);
  publication.copy_time = std::min(publication.copy_time, now);
  publication.own_stamp = FileStamp::of(after(evaluation) / progress_name).hash;
  write_json(after(evaluation) / publication_name, publication);
}

bool RunFolder::is_new_copy(std::int64_t evaluation) const {
  return publication(evaluation).copy_time == not_yet;
}

void RunFolder::note_copy(std::int64_t evaluation) const {
  if (is_new_copy(evaluation)) date(evaluation, publication(evaluation));
}

void RunFolder::refuse_foreign_state() const {
  if (!fs::exists(state()) || latest()) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(state())) {
    const std::string name = entry.path().filename();
    const bool is_own = name == "setup"  ? fs::exists(entry.path() / "setup.json")
                        : name == "lock" ? fs::is_empty(entry.path())
                                         : name.rfind("0.draft.", 0) == 0;
    // Another init may have finished in the meantime.
    if (!is_own && !latest())
      refuse("the run needs the folder ", state().string(), " for itself; choose another folder");
  }
}

void RunFolder::publish(std::int64_t evaluation) const {
  const fs::path outbox = after(evaluation) / outbox_name;
  if (!is_published(evaluation)) {
    const Progress own = progress(evaluation);
    deliver(outbox, evaluation, {0, own.point_time, {}, own.copy_time});
  }
  std::error_code ignored;  // leftovers do no harm
  fs::remove_all(outbox, ignored);
  for_states(state(), [&](std::int64_t number, bool is_draft, const fs::path& path) {
    if (is_draft ? number <= evaluation : number < evaluation - 1) fs::remove_all(path, ignored);
  });
}

void RunFolder::publish_again(const Draft& draft, std::int64_t evaluation, bool was_wrong) const {
  deliver(draft.path() / outbox_name, evaluation,
          was_wrong ? Publication() : publication(evaluation));
}

Setup RunFolder::setup() const {
  const fs::path path = setup_folder() / "setup.json";
  if (read_json<nlohmann::json>(path).value("version", 0) > Setup().version)
    refuse(path_.string(), " is the run of a newer Talweg; use that");
  return read_json<Setup>(path, {{"batch", 0}, {"templates", nlohmann::json::object()}});
}

Progress RunFolder::progress(std::int64_t evaluation) const {
  return read_json<Progress>(after(evaluation) / progress_name,
                             {{"taken", nlohmann::json::object()},
                              {"copy_time", 0},
                              {"points", nlohmann::json::array()},
                              {"last_point", 0}});
}

Publication RunFolder::publication(std::int64_t evaluation) const {
  auto found = read_json<Publication>(after(evaluation) / publication_name,
                                      {{"copy_time", 0}, {"own_stamp", 0}});
  if (found.own_stamp != FileStamp::of(after(evaluation) / progress_name).hash)
    found.copy_time = not_yet;
  return found;
}

std::string checkpoint_at(const std::string& path) {
  if (!fs::is_directory(path)) return path;
  const RunFolder folder(path);
  const std::optional<std::int64_t> latest = folder.latest();
  return latest ? (folder.after(*latest) / RunFolder::checkpoint_name).string() : path;
}

}  // namespace talweg::command
