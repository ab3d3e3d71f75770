#include "command/formats/transfer.hpp"

#include "checkpoint/mover.hpp"
#include "command/formats/input_file.hpp"
#include "command/formats/text.hpp"
#include "kernels/copy.hpp"

namespace talweg::command {
namespace {

/// An array whose bytes lie in extents of files. One file is open at a time.
class ExtentArray final : public EncodedArray {
 public:
  ExtentArray(const ArrayFile& array, Descriptor::For use)
      : EncodedArray(array.encoding), array_(array), use_(use) {
    for (const ArrayFile::Extent& extent : array.extents)
      starts_.push_back(starts_.back() + extent.place.size());
  }

  void close() override {
    if (file_ && use_ == Descriptor::For::writing) sync_file(array_.paths[open_]);
    file_.reset();
  }

 private:
  void get(Interval place, std::byte* bytes) override {
    for_pieces(place, [&](std::int64_t address, Interval piece) {
      file_->read(address, bytes + piece.begin, piece.size());
    });
  }

  void put(Interval place, const std::byte* bytes) override {
    for_pieces(place, [&](std::int64_t address, Interval piece) {
      file_->write(address, bytes + piece.begin, piece.size());
    });
  }

  /// Opens each file that has some of `place`, and calls `visit(address there, part of place)`.
  template <class Visit>
  void for_pieces(Interval place, const Visit& visit) {
    for (std::int64_t at = place.begin, end = 0; at < place.end; at = end) {
      const auto k = std::upper_bound(starts_.begin(), starts_.end(), at) - starts_.begin() - 1;
      const ArrayFile::Extent& extent = array_.extents[k];
      end = std::min(place.end, starts_[k + 1]);
      if (!file_ || open_ != extent.file) {
        close();
        file_.emplace(array_.paths[open_ = extent.file], use_);
      }
      visit(extent.place.begin + at - starts_[k], {at - place.begin, end - place.begin});
    }
  }

  const ArrayFile& array_;
  Descriptor::For use_;
  std::vector<std::int64_t> starts_{0};
  std::optional<Descriptor> file_;
  std::int64_t open_ = 0;
};

/// An array in a text file, whose numbers are in memory.
class TextArray final : public EncodedArray {
 public:
  TextArray(ArrayFile array, bool is_written)
      : EncodedArray(array.encoding), array_(std::move(array)), is_written_(is_written) {}

  void close() override {
    if (is_written_) write_text(array_);
  }

 private:
  std::byte* at(Interval place) {
    return reinterpret_cast<std::byte*>(array_.values.data()) + place.begin;
  }
  void get(Interval place, std::byte* bytes) override {
    std::copy_n(at(place), place.size(), bytes);
  }
  void put(Interval place, const std::byte* bytes) override {
    std::copy_n(bytes, place.size(), at(place));
  }

  ArrayFile array_;
  bool is_written_;
};

class Nowhere final : public ArrayIo {
  bool is_shared() const override { return false; }
  void select(const ArrayName&, const StoredArray&) override {}
  void write(Interval, const void*) override {}
  void read(Interval, void*) override {}
  void close() override {}
};

/// A column-major array is a row-major one with its axes reversed.
StoredArray stored(const Slab& slab, bool is_column_major) {
  Shape shape = slab.global_shape;
  Patch patch{{slab.offset, slab.data.shape}, slab.data};
  for (Shape* axes : {&shape, &patch.region.offset, &patch.region.extents, &patch.data.shape,
                      &patch.data.strides}) {
    if (is_column_major) std::reverse(&(*axes)[0], &(*axes)[0] + axes->rank());
  }
  return {slab.data.type, shape, 0, LocalParts{{patch}, nullptr, slab.is_whole}};
}

Contents contents_of(const std::string& name, const Slab& slab, bool is_column_major) {
  Contents contents;
  contents.root.arrays[name] = stored(slab, is_column_major);
  return contents;
}

std::unique_ptr<ArrayIo> open_array(const ArrayFile& array, Access access,
                                    OnMissing on_missing = OnMissing::refuse) {
  if (array.format == Format::hdf5) return open_datasets(array.paths.front(), access, on_missing);
  if (array.format == Format::text)
    return std::make_unique<TextArray>(array, access != Access::read);
  using For = Descriptor::For;
  return std::make_unique<ExtentArray>(array, access == Access::read ? For::reading : For::writing);
}

}  // namespace

Slab Slab::whole(const Tensor& data) { return {data.shape, Shape::filled(data.rank(), 0), data}; }

Slab Slab::divided(const World& world, ScalarType type, const Shape& shape, int axis) {
  const Interval own = EvenShares{shape[axis], world.comm().size()}.of(world.comm().rank());
  Region region = detail::whole(shape);
  region.offset[axis] = own.begin;
  region.extents[axis] = own.size();
  return {shape, region.offset, world.allocate(type, region.extents), false};
}

Slab Slab::twin(const World& world, ScalarType type) const {
  return {global_shape, offset, world.allocate(type, data.shape), is_whole};
}

void read_slab(const World& world, const ArrayFile& array, const Slab& slab, OnMissing on_missing) {
  if (on_missing == OnMissing::flag && array.format != Format::hdf5)
    return fill(world.executor(), slab.data, 0);
  about(array.paths.front(), [&] {
    std::unique_ptr<ArrayIo> io;
    collectively(world.comm(), [&] { io = open_array(array, Access::read, on_missing); });
    Contents contents = contents_of(array.dataset, slab, array.encoding.is_column_major);
    read_arrays(world.executor(), world.comm(), {io.get(), world.comm().size()}, contents);
  });
}

void read_slab(const World& world, ArrayIo& io, const Encoding& encoding, const Slab& slab) {
  Contents contents = contents_of("", slab, encoding.is_column_major);
  read_arrays(world.executor(), world.comm(), {&io, world.comm().size()}, contents);
}

void write_slab(const World& world, const ArrayFile& array, const Slab& slab) {
  const bool is_hdf5 = array.format == Format::hdf5;
  const int openers = is_hdf5 || array.format == Format::text ? 1 : world.comm().size();
  about(array.paths.front(), [&] {
    std::unique_ptr<ArrayIo> io;
    collectively(world.comm(), [&] {
      if (world.comm().rank() < openers) io = open_array(array, Access::update);
    });
    Contents contents = contents_of(array.dataset, slab, array.encoding.is_column_major);
    write_arrays(world.executor(), world.comm(), {io.get(), openers}, contents);
    collectively(world.comm(), [&] {
      if (io) io->close();
      if (io && is_hdf5) sync_file(array.paths.front());
    });
  });
}

void write_datasets(const World& world, const std::string& path,
                    const std::map<std::string, Slab>& slabs) {
  Contents contents;
  for (const auto& [name, slab] : slabs) contents.root.arrays[name] = stored(slab, false);
  std::unique_ptr<Datasets> file;
  world.on_root([&] {
    file = open_datasets(path, Access::create);
    for (const auto& named : contents.root.arrays) {
      about(concat("the dataset ", quote(named.first)),
            [&] { file->create(named.first, named.second); });
    }
  });
  write_arrays(world.executor(), world.comm(), {file.get(), 1}, contents);
  world.on_root([&] {
    file->close();
    sync_file(path);
  });
}

std::uint64_t checksum_of(const World& world, const Slab& slab) {
  Nowhere nowhere;
  Contents contents = contents_of("", slab, false);
  write_arrays(world.executor(), world.comm(), {&nowhere, world.comm().size()}, contents);
  std::vector<std::uint64_t> sums{contents.root.arrays[""].checksum};
  world.comm().add_modulo(sums);
  return sums.front();
}

void copy_frame(const ArrayFile& array, std::int64_t file, const std::string& to) {
  if (array.format == Format::text) {
    ArrayFile copy = array;
    copy.paths = {to};
    return write_text(copy);
  }
  const InputFile from(array.paths[file]);
  const Descriptor copy = create_file(to);
  fs::resize_file(to, from.size());
  const auto copy_bytes = [&](std::int64_t begin, std::int64_t end) {
    for (; begin < end; begin += longest_transfer) {
      const std::string bytes = from.read(begin, std::min(longest_transfer, end - begin));
      copy.write(begin, bytes.data(), length(bytes));
    }
  };
  const auto [first, last] = std::equal_range(
      array.extents.begin(), array.extents.end(), ArrayFile::Extent{file, {}},
      [](const ArrayFile::Extent& a, const ArrayFile::Extent& b) { return a.file < b.file; });
  std::int64_t done = 0;
  for (auto extent = first; extent != last && !array.shares_file; ++extent) {
    copy_bytes(done, extent->place.begin);
    done = extent->place.end;
  }
  copy_bytes(done, from.size());
  if (array.format == Format::hdf5) make_self_contained(array.paths[file], to);
  sync_file(to);
}

}  // namespace talweg::command
