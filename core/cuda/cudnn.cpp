#include "core/cuda/cudnn.h"

#include <algorithm>
#include <array>

#include "core/cuda/gpu.h"
#include "core/cuda/library_search.h"

namespace voxwarp::gpu {
namespace {

constexpr std::string_view kCudnnRemedy =
    "install all of cuDNN 9 in one folder, and put that folder on LD_LIBRARY_PATH";

// libcudnn itself only forwards to these, and aborts the process if it cannot load one.
void expect_parts(const std::filesystem::path& library) {
  for (const char* name :
       {"graph", "engines_precompiled", "engines_runtime_compiled", "heuristic"}) {
    const SharedLibrary part(library.parent_path() / fmt::format("libcudnn_{}.so.9", name));
    if (!part.is_loaded()) {
      throw Unavailable("cuDNN is incomplete: {}\n  {}", part.failure(), kCudnnRemedy);
    }
  }
}

// cuDNN loads this part of the CUDA toolkit for its first plan, and again aborts if it cannot. It
// tries the first three folders itself, which are Python's layout, and takes what is loaded
// already.
void load_cublas(const SharedLibrary& library) {
  const std::size_t cuda = VOXWARP_FUNCTION(library, cudnnGetCudartVersion)() / 1000;
  const std::filesystem::path own = library.path().parent_path();
  const SharedLibrary cublas = find_library(
      fmt::format("libcublasLt.so.{}", cuda),
      {own, own / "../../cublas/lib", own / fmt::format("../../cu{}/lib", cuda), VOXWARP_TOOLKIT});
  if (cublas.is_loaded()) return;
  throw Unavailable(
      "cuDNN needs cuBLAS, which cannot be loaded: {}\n"
      "  put the libraries of the CUDA {} toolkit on LD_LIBRARY_PATH",
      cublas.failure(), cuda);
}

}  // namespace

std::string Cudnn::explain(cudnnStatus_t status, std::string_view call) const {
  std::array<char, 1024> detail{};
  get_last_error_string(detail.data(), detail.size());
  return fmt::format("{} in {}: {}", get_error_string(status), call, detail.data());
}

void Cudnn::check(cudnnStatus_t status, std::string_view call) const {
  if (status != CUDNN_STATUS_SUCCESS) throw RunError("{}", explain(status, call));
}

Cudnn load_cudnn(const std::filesystem::path& usual) {
  const SharedLibrary library = find_library(usual.filename(), {usual.parent_path()});
  if (!library.is_loaded()) {
    throw Unavailable("cuDNN cannot be loaded: {}\n  {}", library.failure(), kCudnnRemedy);
  }
  expect_parts(library.path());
  load_cublas(library);
  return {library.path(),
          VOXWARP_FUNCTION(library, cudnnGetVersion),
          VOXWARP_FUNCTION(library, cudnnGetCudartVersion),
          VOXWARP_FUNCTION(library, cudnnGetErrorString),
          VOXWARP_FUNCTION(library, cudnnGetLastErrorString),
          VOXWARP_FUNCTION(library, cudnnCreate),
          VOXWARP_FUNCTION(library, cudnnDestroy),
          VOXWARP_FUNCTION(library, cudnnSetStream),
          VOXWARP_FUNCTION(library, cudnnBackendCreateDescriptor),
          VOXWARP_FUNCTION(library, cudnnBackendDestroyDescriptor),
          VOXWARP_FUNCTION(library, cudnnBackendSetAttribute),
          VOXWARP_FUNCTION(library, cudnnBackendGetAttribute),
          VOXWARP_FUNCTION(library, cudnnBackendFinalize),
          VOXWARP_FUNCTION(library, cudnnBackendExecute)};
}

Descriptor::State::~State() {
  if (handle != nullptr) api->destroy_descriptor(handle);
}

Descriptor::Descriptor(const Cudnn& api, cudnnBackendDescriptorType_t type)
    : state_(std::make_shared<State>()) {
  state_->api = &api;
  api.check(api.create_descriptor(type, &state_->handle), "cudnnBackendCreateDescriptor");
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                            std::int64_t count, const void* values) {
  const Cudnn& api = *state_->api;
  api.check(api.set_attribute(get(), name, type, count, values), "cudnnBackendSetAttribute");
  return *this;
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name,
                            std::span<const std::int64_t> values) {
  return set(name, CUDNN_TYPE_INT64, std::ssize(values), values.data());
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, const Descriptor& part) {
  state_->needed.push_back(part.state_);
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, part.get());
}

Descriptor& Descriptor::finalize() {
  state_->api->check(state_->api->finalize(get()), "cudnnBackendFinalize");
  return *this;
}

bool Descriptor::try_to_finalize() { return state_->api->finalize(get()) == CUDNN_STATUS_SUCCESS; }

std::vector<Descriptor> Descriptor::parts(cudnnBackendAttributeName_t name,
                                          cudnnBackendDescriptorType_t type,
                                          std::int64_t most) const {
  if (most == 0) most = read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr);
  if (most == 0) return {};
  // cuDNN fills in descriptors that the caller has created.
  std::vector<Descriptor> parts;
  std::vector<cudnnBackendDescriptor_t> handles;
  for (std::int64_t made = 0; made < most; ++made) {
    parts.emplace_back(*state_->api, type).state_->needed.push_back(state_);
    handles.push_back(parts.back().get());
  }
  const std::int64_t count = read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, handles.data());
  parts.erase(parts.begin() + count, parts.end());
  return parts;
}

std::int64_t Descriptor::read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                              std::int64_t most, void* values) const {
  const Cudnn& api = *state_->api;
  std::int64_t count = 0;
  api.check(api.get_attribute(get(), name, type, most, &count, values), "cudnnBackendGetAttribute");
  return most == 0 ? count : std::min(count, most);
}

}  // namespace voxwarp::gpu
