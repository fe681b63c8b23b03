#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "core/host_array.h"
#include "core/optim/weight_matrix.h"
#include "core/tensor.h"

namespace voxwarp {

/// A parameter starts as `values`, repeated to fill it, plus uniform noise in [-noise, noise).
struct InitialValues {
  std::vector<float> values = {0};
  double noise = 0;
};

struct ParameterSpec {
  /// The dimensions that it has in a checkpoint.
  enum class Form {
    convolution,  ///< [out, in, i, j, k]
    dense,        ///< [out, i * j * k * in]
    vector,       ///< [channels]
    scalar,       ///< []
  };

  std::string name;
  Shape shape;
  Form form = Form::vector;
  InitialValues initial;
  /// False for running statistics.
  bool trainable = true;
};

/// A layer's handle on one parameter. It may be used once its Parameters have been allocated.
class Parameter {
 public:
  explicit Parameter(const Tensor& tensor) : tensor_(&tensor) {}
  const Tensor& operator*() const { return *tensor_; }

 private:
  const Tensor* tensor_;
};

/// All of a model's parameters. The trainable ones are views into one flat buffer, and their
/// gradients into another, so a step needs two all-reduces and one optimiser kernel.
class Parameters {
 public:
  Parameters() = default;
  Parameters(const Parameters&) = delete;
  Parameters& operator=(const Parameters&) = delete;

  Parameter declare(ParameterSpec spec);

  /// Call it once, after the last declaration. A parameter's initial values depend only on the seed
  /// and its name.
  void allocate(Device& device, std::uint64_t seed);

  /// What allocate() gives them. It needs no allocation.
  NamedArrays initial_values(std::uint64_t seed) const;

  /// Trainable values, without the padding between them.
  Index count() const;
  const Tensor& weights() const { return weights_; }
  const Tensor& gradients() const { return gradients_; }
  /// Where each convolution's weights are.
  std::vector<WeightMatrix> filters() const;
  /// Where the weights of the first layers end, which are about a sixteenth of all. Their gradients
  /// come last, and take long, as those layers work on the finest grid.
  Index end_of_first_layers() const;
  /// Whether no recorded op is left that could add to the gradients from `offset` on.
  bool are_gradients_final(Index offset) const;
  /// No tensor for a model without running statistics.
  const Tensor& statistics() const { return statistics_; }

  /// Weights and statistics by name. Waits for the device.
  NamedArrays save() const;
  void load(const NamedArrays& arrays) const;
  /// The same for any buffer that is laid out like weights(), such as an optimiser's moments.
  NamedArrays save_like_weights(const Tensor& flat) const;
  void load_like_weights(const NamedArrays& arrays, const Tensor& flat) const;

  /// Throws InputError, naming `source` and the differences, unless `arrays` has exactly these
  /// parameters with finite values. It needs no allocation.
  void expect_to_fit(const NamedArrays& arrays, const std::string& source) const;

 private:
  friend class StagedWeights;

  struct Entry {
    ParameterSpec spec;
    Index offset;
    Tensor tensor;
  };

  NamedArrays save_buffer(const Tensor& flat, bool trainable) const;
  void load_buffer(const NamedArrays& arrays, const Tensor& flat, bool trainable) const;

  std::deque<Entry> entries_;
  Index weights_size_ = 0;
  Index statistics_size_ = 0;
  Tensor weights_;
  Tensor gradients_;
  Tensor statistics_;
};

/// While it lives, a GPU's convolutions read one copy of all the weights in the type of the
/// activations, and leave their gradients in one buffer: three launches in place of four a layer.
/// On the CPU it does nothing.
class StagedWeights {
 public:
  StagedWeights(const Parameters& parameters, DType activations);
  StagedWeights(const StagedWeights&) = delete;
  StagedWeights& operator=(const StagedWeights&) = delete;
  ~StagedWeights();

  /// Hands over the gradients from `offset` on, except those of an earlier call.
  void add_gradients(Index offset = 0);

 private:
  const Parameters& parameters_;
  /// Those that have not been handed over.
  Tensor gradients_;
};

}  // namespace voxwarp
