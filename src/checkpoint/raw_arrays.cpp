#include "checkpoint/raw_arrays.hpp"

#include "checkpoint/posix.hpp"

namespace talweg::detail {
namespace {

/// Joins short writes that follow each other in the file, such as those of packed arrays.
class RawArrays : public ArrayIo {
 public:
  bool is_shared() const final { return false; }
  void select(const ArrayName&, const StoredArray& array) final { array_ = &array; }

  void write(Interval run, const void* elements) final {
    constexpr std::int64_t long_enough = 1 << 20;
    const auto [address, end] = bytes_of(run);
    const bool is_long = end - address >= long_enough;
    if (is_long || address != waiting_at_ + length(waiting_) || length(waiting_) >= long_enough)
      flush();
    if (is_long) return put(address, elements, end - address);
    if (waiting_.empty()) waiting_at_ = address;
    const auto* bytes = static_cast<const std::byte*>(elements);
    waiting_.insert(waiting_.end(), bytes, bytes + (end - address));
  }

 protected:
  virtual void put(std::int64_t address, const void* data, std::int64_t bytes) = 0;

  void flush() {
    if (!waiting_.empty()) put(waiting_at_, waiting_.data(), length(waiting_));
    waiting_.clear();
  }

  Interval bytes_of(Interval run) const {
    const std::int64_t element = size_of(array_->type);
    return {array_->address + run.begin * element, array_->address + run.end * element};
  }

 private:
  const StoredArray* array_ = nullptr;
  std::vector<std::byte> waiting_;
  std::int64_t waiting_at_ = 0;
};

class PosixArrays final : public RawArrays {
 public:
  PosixArrays(const std::string& path, Descriptor::For use) : file_(path, use) {}

  void read(Interval run, void* elements) override {
    file_.read(bytes_of(run).begin, elements, bytes_of(run).size());
  }

  void close() override { flush(); }

 private:
  void put(std::int64_t address, const void* data, std::int64_t bytes) override {
    file_.write(address, data, bytes);
  }

  Descriptor file_;
};

class MpiArrays final : public RawArrays {
 public:
  MpiArrays(const std::string& path, const Hints& hints)
      : name_(path), file_(open_mpi_file(name_.text(), hints)) {}

  void read(Interval, void*) override { fail(ErrorCode::internal, "the file is for writing"); }

  void close() override {
    flush();
    file_->close();
  }

 private:
  void put(std::int64_t address, const void* data, std::int64_t bytes) override {
    file_->write(address, data, bytes);
  }

  PlainName name_;
  std::unique_ptr<MpiFile> file_;
};

}  // namespace

bool share_addresses(const Comm& comm, Contents& contents) {
  std::vector<std::int64_t> addresses;
  for_arrays(contents,
             [&](const ArrayName&, StoredArray& array) { addresses.push_back(array.address); });
  comm.broadcast(addresses, 0);
  auto next = addresses.begin();
  for_arrays(contents, [&](const ArrayName&, StoredArray& array) { array.address = *next++; });
  return std::all_of(addresses.begin(), addresses.end(), [](std::int64_t at) { return at >= 0; });
}

std::unique_ptr<ArrayIo> open_raw(const std::string& path, Access access) {
  using For = Descriptor::For;
  return std::make_unique<PosixArrays>(path, access == Access::read ? For::reading : For::writing);
}

std::unique_ptr<ArrayIo> open_raw_through_mpi(const std::string& path, const Hints& hints) {
  return std::make_unique<MpiArrays>(path, hints);
}

}  // namespace talweg::detail
