#include "support/world.hpp"

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "comm/comm.hpp"

namespace test {
namespace {

using talweg::detail::Reduce;

const talweg::detail::Comm& comm() {
  static const auto one = talweg::detail::make_comm(world());
  return *one;
}

}  // namespace

talweg::Communicator world() {
#ifdef TALWEG_ENABLE_MPI
  return MPI_COMM_WORLD;
#else
  return {};
#endif
}

int rank() { return comm().rank(); }
int ranks() { return comm().size(); }
void barrier() { comm().all_reduced(0, Reduce::sum); }

bool same_everywhere(const std::vector<double>& values) {
  std::vector<double> root = values;
  comm().broadcast(root, 0);
  const bool same = root.size() == values.size() &&
                    (root.empty() || std::memcmp(root.data(), values.data(), 8 * root.size()) == 0);
  return comm().all_reduced(same ? 1 : 0, Reduce::min) == 1;
}

double sum_over_ranks(double own) { return comm().all_reduced(own, Reduce::sum); }

std::vector<double> sum_over_ranks(std::vector<double> own) {
  comm().all_reduce(own.data(), own.data(), static_cast<std::int64_t>(own.size()),
                    talweg::ScalarType::float64, Reduce::sum);
  return own;
}

Folder::Folder() {
  std::string pattern = (std::filesystem::temp_directory_path() / "talweg-XXXXXX").string();
  if (rank() == 0 && mkdtemp(pattern.data()) == nullptr) std::abort();
  comm().broadcast(pattern, 0);
  path_ = pattern;
}

Folder::~Folder() {
  barrier();
  std::error_code ignored;
  if (rank() == 0) std::filesystem::remove_all(path_, ignored);
}

std::string read_file(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

void write_file(const std::string& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

}  // namespace test
