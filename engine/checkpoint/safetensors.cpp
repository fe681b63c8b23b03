#include "engine/checkpoint/safetensors.h"

#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <fstream>
#include <memory>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "data/io/atomic_file.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

constexpr std::uint64_t kMaxHeaderBytes = 64 << 20;
constexpr const char* kMetadataKey = "__metadata__";

/// Bytes that are not UTF-8, as in a Latin-1 file name, become U+FFFD.
std::string compact(const Json& header) {
  return header.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string_view bytes_of(const HostArray& array) {
  return {reinterpret_cast<const char*>(array.values.data()), array.values.size() * sizeof(float)};
}

std::string checksum_of(const Json& header, const NamedArrays& arrays) {
  const std::unique_ptr<XXH3_state_t, XXH_errorcode (*)(XXH3_state_t*)> state(XXH3_createState(),
                                                                              XXH3_freeState);
  if (!state) throw std::bad_alloc();
  XXH3_64bits_reset(state.get());
  const auto add = [&](std::string_view bytes) {
    XXH3_64bits_update(state.get(), bytes.data(), bytes.size());
  };
  add(compact(header));
  for (const auto& entry : arrays) add(bytes_of(entry.second));
  return fmt::format("xxh3:{:016x}", XXH3_64bits_digest(state.get()));
}

class Reader {
 public:
  explicit Reader(const fs::path& path) : path_(path), file_(path, std::ios::binary) {
    std::error_code error(errno, std::generic_category());
    if (file_) bytes_left_ = fs::file_size(path, error);
    if (!file_ || error) throw InputError("cannot read {}: {}", path.string(), error.message());
  }

  Safetensors read_all(Checksum checksum) {
    Json header = read_header();
    Safetensors content;
    std::vector<Entry> entries;
    for (const auto& item : header.items()) {
      if (item.key() == kMetadataKey) {
        item.value().get_to(content.metadata);
      } else {
        entries.push_back(entry_of(item.key(), item.value()));
      }
    }
    content.arrays = read_arrays(std::move(entries));

    if (const auto stored = content.metadata.extract("checksum")) {
      header[kMetadataKey].erase("checksum");
      if (stored.mapped() != checksum_of(header, content.arrays)) {
        reject("its content does not match its checksum");
      }
    } else if (checksum == Checksum::required) {
      reject("it has no checksum");
    }
    return content;
  }

  [[noreturn]] void reject(const std::string& problem) const {
    throw InputError("{} is damaged, or is not a safetensors file\n  {}", path_.string(), problem);
  }

 private:
  struct Entry {
    std::string name;
    std::vector<std::int64_t> dims;
    std::uint64_t begin;
    std::uint64_t end;
  };

  void read(void* destination, std::uint64_t bytes) {
    if (!file_.read(static_cast<char*>(destination), static_cast<std::streamsize>(bytes))) {
      reject("it is cut short");
    }
    bytes_left_ -= bytes;
  }

  Json read_header() {
    std::uint64_t length = 0;
    read(&length, sizeof length);
    if (length > std::min(bytes_left_, kMaxHeaderBytes)) {
      reject(fmt::format("its header claims {} bytes, and {} follow", length, bytes_left_));
    }
    std::string text(length, ' ');
    read(text.data(), length);
    // The parser would take one for the end of the text.
    if (text.find('\0') != std::string::npos) reject("its header holds a zero byte");
    Json header = Json::parse(text, [&](int depth, Json::parse_event_t, Json&) {
      if (depth > 3) reject("its header is nested too deeply");
      return true;
    });
    if (!header.is_object()) reject("its header is not a JSON object");
    return header;
  }

  std::vector<std::int64_t> counts_of(const std::string& name, const Json& list) const {
    const auto is_count = [](const Json& item) {
      return item.is_number_unsigned() && item.get<std::int64_t>() >= 0;
    };
    if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_count)) {
      reject(fmt::format("the shape and offsets of {} must be lists of counts", name));
    }
    return list.get<std::vector<std::int64_t>>();
  }

  Entry entry_of(const std::string& name, const Json& description) const {
    const auto dtype = description.at("dtype").get<std::string>();
    if (dtype != "F32") {
      throw InputError("{}: {} has the type {}\n  only F32 is read; save it as float32",
                       path_.string(), name, dtype);
    }
    std::vector<std::int64_t> dims = counts_of(name, description.at("shape"));
    const std::vector<std::int64_t> range = counts_of(name, description.at("data_offsets"));
    std::int64_t bytes = sizeof(float);
    bool overflows = false;
    for (const std::int64_t size : dims) overflows |= __builtin_mul_overflow(bytes, size, &bytes);
    if (overflows || range.size() != 2 || range[1] - range[0] != bytes) {
      reject(fmt::format("the shape of {} does not match its offsets", name));
    }
    return {name, std::move(dims), static_cast<std::uint64_t>(range[0]),
            static_cast<std::uint64_t>(range[1])};
  }

  NamedArrays read_arrays(std::vector<Entry> entries) {
    std::ranges::sort(entries, {}, [](const Entry& at) { return std::pair(at.begin, at.end); });
    NamedArrays arrays;
    std::uint64_t position = 0;
    for (Entry& entry : entries) {
      const std::uint64_t bytes = entry.end - entry.begin;
      if (entry.begin != position) reject("there is a gap or an overlap before " + entry.name);
      if (bytes > bytes_left_) reject("it is cut short, in " + entry.name);
      HostArray& array = arrays[entry.name];
      array = {std::move(entry.dims), std::vector<float>(bytes / sizeof(float))};
      read(array.values.data(), bytes);
      position = entry.end;
    }
    if (bytes_left_ > 0) reject(fmt::format("{} bytes follow its last tensor", bytes_left_));
    return arrays;
  }

  fs::path path_;
  std::ifstream file_;
  std::uint64_t bytes_left_ = 0;
};

}  // namespace

void write_safetensors(const fs::path& path, const Safetensors& content) {
  expect(!content.metadata.contains("checksum"), "the metadata key checksum is reserved");
  Json header = {{kMetadataKey, content.metadata}};
  std::uint64_t position = 0;
  for (const auto& [name, array] : content.arrays) {
    std::size_t elements = 1;
    for (const std::int64_t size : array.dims) elements *= size;
    expect(elements == array.values.size(), "{} has {} values for a shape of {}", name,
           array.values.size(), elements);
    const std::uint64_t end = position + bytes_of(array).size();
    header[name] = {{"dtype", "F32"}, {"shape", array.dims}, {"data_offsets", {position, end}}};
    position = end;
  }
  const std::string checksum = checksum_of(header, content.arrays);
  header[kMetadataKey]["checksum"] = checksum;

  std::string text = compact(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');  // Aligns the data for readers that map the file.
  const std::uint64_t length = text.size();
  AtomicFile file(path);
  file.append({reinterpret_cast<const char*>(&length), sizeof length});
  file.append(text);
  for (const auto& entry : content.arrays) file.append(bytes_of(entry.second));
  file.commit();
}

Safetensors read_safetensors(const fs::path& path, Checksum checksum) {
  Reader reader(path);
  try {
    return reader.read_all(checksum);
  } catch (const Json::exception& error) {
    reader.reject(fmt::format("its header is malformed: {:.200}", error.what()));
  }
}

}  // namespace voxwarp
