#include "support/mpi_calls.hpp"

#include <mpi.h>

#include <numeric>

namespace {

test::MpiCalls* recording = nullptr;

void record(const char* name, std::int64_t count, MPI_Datatype type) {
  if (recording == nullptr) return;
  int size = 0;
  MPI_Type_size(type, &size);
  ++recording->calls[name];
  recording->bytes[name] += count * size;
  recording->longest = std::max(recording->longest, count);
}

std::int64_t total(const int* counts, MPI_Comm comm) {
  int ranks = 0;
  MPI_Comm_size(comm, &ranks);
  return std::accumulate(counts, counts + ranks, std::int64_t{0});
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int MPI_Allreduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  record("Allreduce", count, type);
  return PMPI_Allreduce(from, to, count, type, op, comm);
}

int MPI_Iallreduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm, MPI_Request* request) {
  record("Iallreduce", count, type);
  return PMPI_Iallreduce(from, to, count, type, op, comm, request);
}

int MPI_Reduce_scatter(const void* from, void* to, const int* counts, MPI_Datatype type, MPI_Op op,
                       MPI_Comm comm) {
  record("Reduce_scatter", total(counts, comm), type);
  return PMPI_Reduce_scatter(from, to, counts, type, op, comm);
}

int MPI_Allgatherv(const void* from, int count, MPI_Datatype from_type, void* to, const int* counts,
                   const int* displacements, MPI_Datatype type, MPI_Comm comm) {
  record("Allgatherv", total(counts, comm), type);
  return PMPI_Allgatherv(from, count, from_type, to, counts, displacements, type, comm);
}

int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  record("Bcast", count, type);
  return PMPI_Bcast(data, count, type, root, comm);
}

int MPI_Reduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op op, int root,
               MPI_Comm comm) {
  record("Reduce", count, type);
  return PMPI_Reduce(from, to, count, type, op, root, comm);
}

int MPI_Alltoall(const void* from, int count, MPI_Datatype type, void* to, int to_count,
                 MPI_Datatype to_type, MPI_Comm comm) {
  record("Alltoall", count, type);
  return PMPI_Alltoall(from, count, type, to, to_count, to_type, comm);
}

int MPI_Send(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
  record("Send", count, type);
  return PMPI_Send(data, count, type, to, tag, comm);
}

int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request* request) {
  record("Isend", count, type);
  return PMPI_Isend(data, count, type, to, tag, comm, request);
}

int MPI_File_write_at(MPI_File file, MPI_Offset address, const void* data, int count,
                      MPI_Datatype type, MPI_Status* status) {
  record("File_write_at", count, type);
  if (recording != nullptr) recording->writes[address] = count;
  return PMPI_File_write_at(file, address, data, count, type, status);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

test::MpiCalls test::mpi_calls(const std::function<void()>& work) {
  MpiCalls calls;
  recording = &calls;
  work();
  recording = nullptr;
  return calls;
}
