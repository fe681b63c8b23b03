// The part of cuDNN's graph API that convolutions need, loaded while the program runs.
#pragma once

#include <cudnn_graph.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace voxwarp::gpu {

struct Cudnn {
  std::string path;
  decltype(&cudnnGetVersion) get_version;
  decltype(&cudnnGetCudartVersion) get_cudart_version;
  decltype(&cudnnGetErrorString) get_error_string;
  decltype(&cudnnGetLastErrorString) get_last_error_string;
  decltype(&cudnnCreate) create;
  decltype(&cudnnDestroy) destroy;
  decltype(&cudnnSetStream) set_stream;
  decltype(&cudnnBackendCreateDescriptor) create_descriptor;
  decltype(&cudnnBackendDestroyDescriptor) destroy_descriptor;
  decltype(&cudnnBackendSetAttribute) set_attribute;
  decltype(&cudnnBackendGetAttribute) get_attribute;
  decltype(&cudnnBackendFinalize) finalize;
  decltype(&cudnnBackendExecute) execute;

  /// With the condition that cuDNN found unmet in this thread's last call.
  std::string explain(cudnnStatus_t status, std::string_view call) const;
  /// Throws RunError.
  void check(cudnnStatus_t status, std::string_view call) const;
};

/// Looks for a library with the file name of `usual` (see find_library), and checks that its parts
/// and cuBLAS are there too. Throws Unavailable.
Cudnn load_cudnn(const std::filesystem::path& usual);

/// The one that this program uses; the back end that it links defines this. Throws Unavailable.
const Cudnn& cudnn();

/// Shares ownership of a back-end descriptor. cuDNN does not promise to copy the descriptors that
/// one refers to, so it keeps them alive.
class Descriptor {
 public:
  Descriptor(const Cudnn& api, cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return state_->handle; }

  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                  std::int64_t count, const void* values);
  template <class T>
  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, T value) {
    return set(name, type, 1, &value);
  }
  Descriptor& set(cudnnBackendAttributeName_t name, std::span<const std::int64_t> values);
  Descriptor& set(cudnnBackendAttributeName_t name, const Descriptor& part);

  Descriptor& finalize();
  /// For descriptors that cuDNN may decline in the ordinary course of things.
  bool try_to_finalize();

  /// At most `most` values.
  template <class T>
  std::vector<T> values(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                        std::int64_t most) const {
    std::vector<T> result(most);
    result.resize(read(name, type, most, result.data()));
    return result;
  }
  /// An attribute that is a list of descriptors of `type`. Zero for `most` asks for all.
  std::vector<Descriptor> parts(cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t type,
                                std::int64_t most = 0) const;

 private:
  struct State {
    ~State();
    const Cudnn* api = nullptr;
    cudnnBackendDescriptor_t handle = nullptr;
    std::vector<std::shared_ptr<const State>> needed;
  };

  std::int64_t read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                    std::int64_t most, void* values) const;

  std::shared_ptr<State> state_;
};

}  // namespace voxwarp::gpu
