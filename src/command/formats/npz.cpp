// NumPy's archive is a ZIP file with one .npy file for each array.

#include "command/formats/input_file.hpp"
#include "command/formats/npy.hpp"
#include "command/formats/weights.hpp"

#ifdef TALWEG_ENABLE_LIBZIP

#include <zip.h>

#include <cstring>
#include <list>

namespace talweg::command {
namespace {

using Archive = std::unique_ptr<zip_t, void (*)(zip_t*)>;

Archive open_archive(const std::string& path, int flags) {
  int code = 0;
  Archive archive(zip_open(path.c_str(), flags, &code), zip_discard);
  if (archive) return archive;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::unique_ptr<zip_error_t, void (*)(zip_error_t*)> owner(&error, zip_error_fini);
  fail(ErrorCode::io, zip_error_strerror(&error));
}

void check_zip(zip_t* archive, bool succeeded) {
  if (!succeeded) fail(ErrorCode::io, zip_strerror(archive));
}

/// Reads up to `most` bytes. Reaching the member's end checks its CRC.
std::string read_member(zip_t* archive, zip_uint64_t index, std::int64_t most) {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member(zip_fopen_index(archive, index, 0),
                                                                 zip_fclose);
  check_zip(archive, member != nullptr);
  std::string bytes(most, '\0');
  std::int64_t done = 0;
  for (zip_int64_t count = 1; count > 0 && done < most; done += count) {
    count = zip_fread(member.get(), bytes.data() + done, most - done);
    if (count < 0) fail(ErrorCode::io, zip_file_strerror(member.get()));
  }
  bytes.resize(done);
  return bytes;
}

class BytesInMemory final : public EncodedArray {
 public:
  BytesInMemory(const Encoding& encoding, const char* first)
      : EncodedArray(encoding), first_(first) {}

 private:
  void get(Interval place, std::byte* bytes) override {
    std::memcpy(bytes, first_ + place.begin, place.size());
  }

  void put(Interval, const std::byte*) override { fail(ErrorCode::internal, "it is read-only"); }
  void close() override {}

  const char* first_;
};

StoredWeight weight_of(const std::shared_ptr<zip_t>& archive, const zip_stat_t& member,
                       std::uint64_t file_bytes) {
  constexpr std::uint64_t best_compression = 1100;  // deflate reaches 1,032
  if (member.comp_size > file_bytes || member.size / best_compression > member.comp_size)
    refuse("it claims ", member.size, " bytes, which the file cannot hold");
  const auto bytes = static_cast<std::int64_t>(member.size);
  const NpyHeader header = parse_npy_header(
      read_member(archive.get(), member.index, std::min(bytes, longest_npy_header)), bytes);
  if (!header.has_reals) return {};
  return {header.encoding, [=](const World& world, const Slab& slab) {
            const std::string all = read_member(archive.get(), member.index, bytes + 1);
            if (length(all) != bytes) refuse("the length of ", quote(member.name), " is wrong");
            BytesInMemory array(header.encoding, all.data() + header.bytes);
            read_slab(world, array, header.encoding, slab);
          }};
}

}  // namespace

StoredWeights open_npz(const std::string& path) {
  const std::shared_ptr<zip_t> archive = open_archive(path, ZIP_RDONLY);
  StoredWeights weights;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    zip_stat_t member;
    check_zip(archive.get(), zip_stat_index(archive.get(), index, 0, &member) == 0);
    const std::string name = member.name;
    const std::size_t stem = name.size() - std::min<std::size_t>(name.size(), 4);
    if (name.substr(stem) != ".npy") {
      refuse("its member ", quote(name), " is not an array of NumPy's. If torch.save has written ",
             "this file, write it with safetensors.torch.save_file instead");
    }
    if (weights.count(name.substr(0, stem)) > 0) refuse("it has ", quote(name), " twice");
    weights[name.substr(0, stem)] = about(concat("its member ", quote(name)), [&] {
      return weight_of(archive, member, fs::file_size(path));
    });
  }
  return weights;
}

void write_npz(const World&, const std::string& path, const Weights& weights) {
  std::list<std::string> headers;  // libzip reads them as it closes the archive
  Archive archive = open_archive(path, ZIP_CREATE | ZIP_TRUNCATE);
  for (const auto& [name, slab] : weights) {
    std::string& header = headers.emplace_back(npy_header_for(slab.data));
    const auto bytes = static_cast<zip_uint64_t>(slab.data.size() * size_of(slab.data.type));
    const zip_buffer_fragment_t pieces[] = {
        {reinterpret_cast<zip_uint8_t*>(header.data()), header.size()},
        {static_cast<zip_uint8_t*>(slab.data.data), bytes}};
    zip_source_t* source = zip_source_buffer_fragment(archive.get(), pieces, bytes > 0 ? 2 : 1, 0);
    check_zip(archive.get(), source != nullptr);
    const zip_int64_t index =
        zip_file_add(archive.get(), (name + ".npy").c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) zip_source_free(source);
    check_zip(archive.get(),
              index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0);
  }
  check_zip(archive.get(), zip_close(archive.get()) == 0);
  [[maybe_unused]] const zip_t* closed = archive.release();
  sync_file(path);
}

}  // namespace talweg::command

#else

namespace talweg::command {

StoredWeights open_npz(const std::string&) {
  fail(ErrorCode::unavailable, ".npz files need a talweg that was built with libzip");
}

void write_npz(const World&, const std::string& path, const Weights&) { open_npz(path); }

}  // namespace talweg::command

#endif
