#include "deepreg/tensor_bundle.h"

#include <leveldb/env.h>
#include <leveldb/iterator.h>
#include <leveldb/options.h>
#include <leveldb/table.h>

#include <fstream>
#include <memory>

#include "core/error.h"
#include "data/io/masked_crc.h"
#include "tensor_bundle.pb.h"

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

template <class Message>
Message parse(const std::string& record, const fs::path& index) {
  Message message;
  if (!message.ParseFromString(record)) reject(index, "one of its records is malformed");
  return message;
}

HostArray read_variable(const fs::path& shard, const std::string& name,
                        const bundle::Entry& entry) {
  std::error_code error;
  const std::uint64_t file_bytes = fs::file_size(shard, error);
  if (error) {
    throw InputError("cannot read {}: {}\n  a TensorFlow checkpoint needs it beside its .index",
                     shard.string(), error.message());
  }
  std::uint64_t bytes = sizeof(float);
  bool overflows = false;
  HostArray array;
  for (const bundle::Shape::Dim& dim : entry.shape().dim()) {
    array.dims.push_back(dim.size());
    overflows |= __builtin_mul_overflow(bytes, dim.size(), &bytes);
  }
  if (entry.dtype() != kFloat32 || overflows || bytes == 0 || bytes != entry.size()) {
    reject(shard, name + " is not a whole float32 array");
  }
  if (entry.offset() > file_bytes || bytes > file_bytes - entry.offset()) {
    reject(shard, "it is cut short, in " + name);
  }
  array.values.resize(bytes / sizeof(float));
  char* destination = reinterpret_cast<char*>(array.values.data());
  std::ifstream file(shard, std::ios::binary);
  file.seekg(static_cast<std::streamoff>(entry.offset()));
  if (!file.read(destination, static_cast<std::streamsize>(bytes))) {
    reject(shard, name + " cannot be read");
  }
  if (masked_crc32c({destination, bytes}) != entry.crc32c()) {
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
    const int shards = parse<bundle::Header>(rows[""], index).num_shards();
    NamedArrays variables;
    for (const auto& [name, record] : rows) {
      if (name.empty() || !wanted(name)) continue;
      const auto entry = parse<bundle::Entry>(record, index);
      variables[name] = read_variable(
          fmt::format("{}.data-{:05}-of-{:05}", prefix.string(), entry.shard_id(), shards), name,
          entry);
    }
    return variables;
  } catch (const std::bad_alloc&) {
    reject(index, "it claims more bytes than fit in memory");  // LevelDB trusts a block's size.
  }
}

}  // namespace voxwarp
