#include "tests/cuda/deviceless_cudnn.h"

#include <fmt/core.h>

#include <optional>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace voxwarp::test {

#if CUDNN_VERSION < 91100

const gpu::Cudnn* deviceless_cudnn(int) { return nullptr; }

#else

namespace {

const gpu::Cudnn& installed() {
  static const gpu::Cudnn api = gpu::load_cudnn(VOXWARP_CUDNN);
  return api;
}

// Never destroyed, as cuDNN may have gone by then.
auto& card = *new std::optional<gpu::Descriptor>;

// The format is not documented. The keys are those in the library, and the values are an H100's
// published ones rather than a dump from a card.
std::string describe_card(int capability) {
  const int shared_bytes = capability >= 90 ? 232448 : capability >= 80 ? 166912 : 65536;
  return fmt::format(
      R"({{"deviceVer":{},"multiProcessorCount":132,"warpSize":32,"maxSharedMemoryPerBlock":49152,
"maxSharedMemoryPerBlockOptin":{},"reservedSharedMemoryPerBlock":1024,"maxRegistersPerSM":65536,
"maxCtasPerSM":32,"maxThreadsPerBlock":1024,"maxThreadsPerSM":2048,"regsPerBlock":65536,
"maxGridSize":[2147483647,65535,65535],"maxBlockSize":[1024,1024,64],"pciDeviceId":0,
"isTccDriver":0,"supportCoopLaunch":1,"smClockRateKHz":1980000,"memClockRateKHz":2619000,
"memoryBusWidth":5120,
"l2CacheSize":52428800,"totalGlobalMem":85000000000,"cudaDeviceId":0,"driverVer":13000,
"deviceName":"NVIDIA H100 80GB HBM3"}})",
      10 * capability, shared_bytes);
}

cudnnStatus_t set_attribute(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
                            cudnnBackendAttributeType_t type, std::int64_t count,
                            const void* values) {
  const auto set_card = [&](cudnnBackendAttributeName_t attribute) {
    cudnnBackendDescriptor_t properties = card->get();
    return installed().set_attribute(descriptor, attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                     &properties);
  };
  if (name == CUDNN_ATTR_OPERATIONGRAPH_HANDLE) return CUDNN_STATUS_SUCCESS;
  if (name == CUDNN_ATTR_EXECUTION_PLAN_HANDLE)
    return set_card(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
  if (name == CUDNN_ATTR_ENGINEHEUR_MODE) set_card(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
  return installed().set_attribute(descriptor, name, type, count, values);
}

}  // namespace

const gpu::Cudnn* deviceless_cudnn(int capability) {
  const std::string json = describe_card(capability);
  card.emplace(installed(), CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
      .set(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, std::ssize(json),
           json.c_str())
      .finalize();
  static gpu::Cudnn api = installed();
  api.set_attribute = set_attribute;
  // The pointers are still handed to the real library, and only the work is left out.
  api.execute = [](cudnnHandle_t, cudnnBackendDescriptor_t, cudnnBackendDescriptor_t) {
    return CUDNN_STATUS_SUCCESS;
  };
  return &api;
}

#endif

}  // namespace voxwarp::test
