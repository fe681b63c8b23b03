#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "core/dtype.h"
#include "core/shape.h"

namespace voxwarp {

class Device;
class GradientSlot;

/// A dense array on one device, in the layout of core/shape.h. Copies share the elements, and
/// const applies to the handle, as it does for std::span. An op never changes its inputs.
class Tensor {
 public:
  /// No tensor: converts to false.
  Tensor() = default;

  static Tensor uninitialised(Device& device, const Shape& shape, DType dtype = DType::float32);
  static Tensor zeros(Device& device, const Shape& shape, DType dtype = DType::float32);
  template <class T>
  static Tensor from_host(Device& device, const Shape& shape, const std::vector<T>& values) {
    Tensor tensor = uninitialised(device, shape, dtype_of<T>());
    tensor.upload(std::span<const T>(values));
    return tensor;
  }
  /// Float32 elements that someone else owns, and that no op will overwrite. On the CPU, the
  /// kReadableBytesPastEnd after them must be readable too.
  static Tensor borrowed(Device& device, const Shape& shape, const float* data);
  /// Uninitialised, on this tensor's device and of its type.
  Tensor like(const Shape& shape) const { return uninitialised(*device_, shape, dtype_); }
  Tensor like() const { return like(shape_); }

  explicit operator bool() const { return device_ != nullptr; }
  Device& device() const { return *device_; }
  const Shape& shape() const { return shape_; }
  const Extent& extent() const { return shape_.extent; }
  int batch() const { return shape_.batch; }
  int channels() const { return shape_.channels; }
  Index elements() const { return shape_.elements(); }
  DType dtype() const { return dtype_; }
  std::size_t bytes() const { return elements() * size_of(dtype_); }

  /// A pointer into the device's memory; null for no tensor.
  template <class T = float>
  T* data() const {
    return static_cast<T*>(address_as(dtype_of<T>()));
  }
  void* raw() const { return data_.get(); }

  /// Shares the elements from `offset` on, and carries no gradient.
  Tensor view(Index offset, const Shape& shape) const;
  Tensor sample(int n) const { return view(n * shape_.sample_elements(), shape_.with_batch(1)); }
  Tensor detached() const { return view(0, shape_); }
  /// The same elements, which it does not keep alive.
  Tensor unowned() const;
  /// Whether nothing else can see the elements, so that they may be overwritten.
  bool is_sole_owner() const { return data_.use_count() == 1; }

  void zero() const;
  void copy_from(const Tensor& source) const;
  template <class T>
  void upload(std::span<const T> values) const {
    expect_dtype(dtype_of<T>());
    upload_bytes(std::as_bytes(values));
  }
  /// Waits for the device.
  template <class T = float>
  std::vector<T> to_host() const {
    expect_dtype(dtype_of<T>());
    std::vector<T> values(elements());
    download_bytes(values.data());
    return values;
  }

  /// Where this tensor's gradient collects (core/tape.h); null if nobody needs it.
  const std::shared_ptr<GradientSlot>& gradient_slot() const { return gradient_slot_; }
  void set_gradient_slot(std::shared_ptr<GradientSlot> slot) { gradient_slot_ = std::move(slot); }

 private:
  friend class Trace;

  void* address_as(DType wanted) const;
  void expect_dtype(DType wanted) const;
  void upload_bytes(std::span<const std::byte> values) const;
  void download_bytes(void* host) const;

  Device* device_ = nullptr;
  std::shared_ptr<std::byte> data_;
  Shape shape_;
  DType dtype_ = DType::float32;
  std::shared_ptr<GradientSlot> gradient_slot_;
  /// Its number in a Trace, or -1.
  int traced_as_ = -1;
};

/// Checks an op's argument: that it exists, has this shape and is on the device of `peer`.
void expect_shape(const char* what, const Tensor& tensor, const Shape& shape, const Tensor& peer);

}  // namespace voxwarp
