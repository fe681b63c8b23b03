#include "core/tensor.h"

#include <fmt/core.h>

#include "core/device.h"
#include "core/error.h"
#include "core/memory_pool.h"
#include "core/shape.h"

namespace voxwarp {

std::string to_string(const Extent& extent) {
  return fmt::format("{}x{}x{}", extent.i, extent.j, extent.k);
}

std::string to_string(const Shape& shape) {
  return fmt::format("[{}, {}, {}, {}, {}]", shape.batch, shape.channels, shape.extent.i,
                     shape.extent.j, shape.extent.k);
}

Tensor Tensor::uninitialised(Device& device, const Shape& shape, DType dtype) {
  const Extent& extent = shape.extent;
  if (shape.batch < 1 || shape.channels < 1 || extent.i < 1 || extent.j < 1 || extent.k < 1) {
    throw std::logic_error(fmt::format("tensor: shape {} is empty", to_string(shape)));
  }
  Tensor tensor;
  tensor.device_ = &device;
  tensor.shape_ = shape;
  tensor.dtype_ = dtype;
  MemoryPool* pool = &device.memory();
  tensor.data_ = {pool->allocate(tensor.bytes()), [pool](std::byte* block) { pool->free(block); }};
  return tensor;
}

Tensor Tensor::zeros(Device& device, const Shape& shape, DType dtype) {
  Tensor tensor = uninitialised(device, shape, dtype);
  tensor.zero();
  return tensor;
}

Tensor Tensor::borrowed(Device& device, const Shape& shape, const float* data) {
  Tensor tensor;
  tensor.device_ = &device;
  tensor.shape_ = shape;
  // With no owner at all, it is never the sole one.
  tensor.data_ = {std::shared_ptr<void>(), reinterpret_cast<std::byte*>(const_cast<float*>(data))};
  return tensor;
}

Tensor Tensor::view(Index offset, const Shape& shape) const {
  expect(offset >= 0 && offset + shape.elements() <= elements(),
         "view: {} elements from {} do not lie within {}", shape.elements(), offset, elements());
  Tensor part;
  part.device_ = device_;
  part.data_ = {data_, data_.get() + offset * size_of(dtype_)};
  part.shape_ = shape;
  part.dtype_ = dtype_;
  return part;
}

Tensor Tensor::unowned() const {
  Tensor alias = detached();
  alias.data_ = {std::shared_ptr<void>(), data_.get()};
  return alias;
}

void* Tensor::address_as(DType wanted) const {
  if (device_ == nullptr) return nullptr;
  expect_dtype(wanted);
  device_->note_array(raw(), bytes());
  return raw();
}

void Tensor::zero() const { device_->zero(raw(), bytes()); }

void Tensor::copy_from(const Tensor& source) const {
  expect_shape("copy: source", source, shape_, *this);
  expect_dtype(source.dtype());
  device_->copy(raw(), source.raw(), bytes());
}

void Tensor::expect_dtype(DType wanted) const {
  expect(dtype_ == wanted, "tensor: holds {}, expected {}", to_string(dtype_), to_string(wanted));
}

void Tensor::upload_bytes(std::span<const std::byte> values) const {
  expect(values.size() == bytes(), "upload: got {} bytes, expected {}", values.size(), bytes());
  device_->upload(raw(), values.data(), bytes());
}

void Tensor::download_bytes(void* host) const { device_->download(host, raw(), bytes()); }

void expect_shape(const char* what, const Tensor& tensor, const Shape& shape, const Tensor& peer) {
  expect(static_cast<bool>(tensor), "{} is missing", what);
  expect(&tensor.device() == &peer.device(), "{} is on another device", what);
  if (tensor.shape() != shape) {
    throw std::logic_error(fmt::format("{} has shape {}, expected {}", what,
                                       to_string(tensor.shape()), to_string(shape)));
  }
}

}  // namespace voxwarp
