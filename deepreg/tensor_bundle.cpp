#include "deepreg/tensor_bundle.h"

#include <leveldb/env.h>
#include <leveldb/iterator.h>
#include <leveldb/options.h>
#include <leveldb/table.h>

#include <fstream>
#include <memory>

#include "core/error.h"
#include "data/io/masked_crc.h"
#include "data/io/protobuf.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;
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

std::vector<protobuf::Field> fields_of(std::string_view message, const fs::path& index) {
  auto fields = protobuf::parse(message);
  if (!fields) reject(index, "one of its records is malformed");
  return *fields;
}

/// Field 1 of a message, which is the count of shards in the header and the size in a dimension.
std::int64_t first_number(std::string_view message, const fs::path& index) {
  for (const protobuf::Field& field : fields_of(message, index)) {
    if (field.number == 1) return static_cast<std::int64_t>(field.integer);
  }
  return 0;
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

Entry parse_entry(const std::string& record, const fs::path& index) {
  Entry entry;
  for (const auto& [number, integer, bytes] : fields_of(record, index)) {
    if (number == 1) entry.dtype = static_cast<int>(integer);
    if (number == 3) entry.shard = static_cast<int>(integer);
    if (number == 4) entry.offset = integer;
    if (number == 5) entry.bytes = integer;
    if (number == 6) entry.checksum = static_cast<std::uint32_t>(integer);
    if (number != 2) continue;
    for (const protobuf::Field& dimension : fields_of(bytes, index)) {
      if (dimension.number == 2) entry.dims.push_back(first_number(dimension.bytes, index));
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
    const std::int64_t shards = first_number(rows[""], index);
    NamedArrays variables;
    for (const auto& [name, record] : rows) {
      if (name.empty() || !wanted(name)) continue;
      const Entry entry = parse_entry(record, index);
      variables[name] = read_variable(
          fmt::format("{}.data-{:05}-of-{:05}", prefix.string(), entry.shard, shards), name, entry);
    }
    return variables;
  } catch (const std::bad_alloc&) {
    reject(index, "it claims more bytes than fit in memory");  // LevelDB trusts a block's size.
  }
}

}  // namespace voxwarp
