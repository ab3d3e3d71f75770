#pragma once

#include <filesystem>
#include <string>

#include <talweg/talweg.hpp>

namespace test {

using Space = Kokkos::DefaultExecutionSpace;

/// MPI_COMM_WORLD, or this process in a build without MPI.
talweg::Communicator world();
int rank();
int ranks();
void barrier();

/// Whether every rank has the same bytes. Collective.
bool same_everywhere(const std::vector<double>& values);

/// Every rank's `own` added up. Collective.
double sum_over_ranks(double own);
std::vector<double> sum_over_ranks(std::vector<double> own);

/// A fresh folder that every rank sees. Making and destroying it are collective.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  std::string operator/(const std::string& name) const { return (path_ / name).string(); }
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

std::string read_file(const std::string& path);
void write_file(const std::string& path, const std::string& bytes);

}  // namespace test
