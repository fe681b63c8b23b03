#include "app/deepreg/tensor_bundle.h"

#include <leveldb/env.h>
#include <leveldb/iterator.h>
#include <leveldb/options.h>
#include <leveldb/table.h>

#include <fstream>
#include <memory>
#include <protozero/pbf_reader.hpp>

#include "app/output/masked_crc.h"
#include "core/error.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;
using protozero::pbf_reader;
using protozero::pbf_wire_type;
using protozero::tag_and_type;

constexpr int kFloat32 = 1;

[[noreturn]] void reject(const fs::path& file, const std::string& problem) {
  throw InputError("{} is damaged, or is not part of a TensorFlow checkpoint\n  {}", file.string(),
                   problem);
}

std::map<std::string, std::string> read_table(const fs::path& path) {
  leveldb::Env& files = *leveldb::Env::Default();
  std::uint64_t bytes = 0;
  leveldb::RandomAccessFile* opened_file = nullptr;
  leveldb::Status status = files.GetFileSize(path, &bytes);
  if (status.ok()) status = files.NewRandomAccessFile(path, &opened_file);
  const std::unique_ptr<leveldb::RandomAccessFile> file(opened_file);

  leveldb::Options options;
  options.paranoid_checks = true;
  leveldb::Table* opened_table = nullptr;
  if (status.ok()) status = leveldb::Table::Open(options, file.get(), bytes, &opened_table);
  const std::unique_ptr<leveldb::Table> table(opened_table);
  if (!status.ok()) reject(path, status.ToString());

  leveldb::ReadOptions reading;
  reading.verify_checksums = true;
  const std::unique_ptr<leveldb::Iterator> row(table->NewIterator(reading));
  std::map<std::string, std::string> rows;
  for (row->SeekToFirst(); row->Valid(); row->Next()) {
    rows[row->key().ToString()] = row->value().ToString();
  }
  if (!row->status().ok()) reject(path, row->status().ToString());
  return rows;
}

/// Field 1 of a message, which is the count of shards in the header and the size in a dimension.
std::int64_t first_number(pbf_reader message) {
  return message.next(1, pbf_wire_type::varint) ? message.get_int64() : 0;
}

/// TensorFlow's BundleEntryProto.
struct Entry {
  int dtype = 0;
  std::vector<std::int64_t> dims;
  int shard = 0;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
  std::uint32_t checksum = 0;
};

Entry parse_entry(const std::string& record) {
  Entry entry;
  for (pbf_reader message(record); message.next();) {
    switch (message.tag_and_type()) {
      case tag_and_type(1, pbf_wire_type::varint):
        entry.dtype = message.get_enum();
        break;
      case tag_and_type(2, pbf_wire_type::length_delimited):
        for (pbf_reader shape = message.get_message();
             shape.next(2, pbf_wire_type::length_delimited);) {
          entry.dims.push_back(first_number(shape.get_message()));
        }
        break;
      case tag_and_type(3, pbf_wire_type::varint):
        entry.shard = message.get_int32();
        break;
      case tag_and_type(4, pbf_wire_type::varint):
        entry.offset = message.get_uint64();
        break;
      case tag_and_type(5, pbf_wire_type::varint):
        entry.bytes = message.get_uint64();
        break;
      case tag_and_type(6, pbf_wire_type::fixed32):
        entry.checksum = message.get_fixed32();
        break;
      default:
        message.skip();
    }
  }
  return entry;
}

HostArray read_variable(const fs::path& shard, const std::string& name, const Entry& entry) {
  std::error_code error;
  const std::uint64_t file_bytes = fs::file_size(shard, error);
  if (error) {
    throw InputError("cannot read {}: {}\n  a TensorFlow checkpoint needs it beside its .index",
                     shard.string(), error.message());
  }
  std::uint64_t bytes = sizeof(float);
  bool overflows = false;
  for (const std::int64_t size : entry.dims)
    overflows |= __builtin_mul_overflow(bytes, size, &bytes);
  if (entry.dtype != kFloat32 || overflows || bytes == 0 || bytes != entry.bytes) {
    reject(shard, name + " is not a whole float32 array");
  }
  if (entry.offset > file_bytes || bytes > file_bytes - entry.offset) {
    reject(shard, "it is cut short, in " + name);
  }
  HostArray array{entry.dims, std::vector<float>(bytes / sizeof(float))};
  char* destination = reinterpret_cast<char*>(array.values.data());
  std::ifstream file(shard, std::ios::binary);
  file.seekg(static_cast<std::streamoff>(entry.offset));
  if (!file.read(destination, static_cast<std::streamsize>(bytes))) {
    reject(shard, name + " cannot be read");
  }
  if (masked_crc32c({destination, bytes}) != entry.checksum) {
    reject(shard, name + " does not match its checksum");
  }
  return array;
}

}  // namespace

NamedArrays read_tensor_bundle(const fs::path& prefix,
                               const std::function<bool(std::string_view)>& wanted) {
  const fs::path index = prefix.string() + ".index";
  try {
    std::map<std::string, std::string> rows = read_table(index);
    const std::int64_t shards = first_number(pbf_reader(rows[""]));
    NamedArrays variables;
    for (const auto& [name, record] : rows) {
      if (name.empty() || !wanted(name)) continue;
      const Entry entry = parse_entry(record);
      variables[name] = read_variable(
          fmt::format("{}.data-{:05}-of-{:05}", prefix.string(), entry.shard, shards), name, entry);
    }
    return variables;
  } catch (const protozero::exception& error) {
    reject(index, error.what());
  } catch (const std::bad_alloc&) {
    reject(index, "it claims more bytes than fit in memory");  // LevelDB trusts a block's size.
  }
}

}  // namespace voxwarp
