#include "core/parameters.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "core/device.h"
#include "core/memory_pool.h"
#include "core/ops/arithmetic.h"
#include "core/ops/arithmetic_kernel.h"
#include "core/profile.h"
#include "core/random.h"
#include "core/tape.h"

namespace voxwarp {
namespace {

using Form = ParameterSpec::Form;

// Each view keeps the alignment that convolution plans were made for.
constexpr Index kAlignedFloats = MemoryPool::kAlignment / sizeof(float);

std::vector<std::int64_t> dims_of(const ParameterSpec& spec) {
  const Shape& shape = spec.shape;
  if (spec.form == Form::scalar) return {};
  if (spec.form == Form::vector) return {shape.channels};
  if (spec.form == Form::dense) return {shape.batch, shape.sample_elements()};
  return {shape.batch, shape.channels, shape.extent.i, shape.extent.j, shape.extent.k};
}

HostOrder order_of(const ParameterSpec& spec) {
  return spec.form == Form::dense ? HostOrder::channels_last : HostOrder::channels_first;
}

HostArray initial_array(const ParameterSpec& spec, std::uint64_t seed) {
  const InitialValues& initial = spec.initial;
  RandomStream random({.seed = seed, .purpose = spec.name});
  HostArray array{dims_of(spec), std::vector<float>(spec.shape.elements())};
  for (std::size_t n = 0; n < array.values.size(); ++n) {
    array.values[n] = initial.values[n % initial.values.size()] +
                      static_cast<float>(random.uniform(-initial.noise, initial.noise));
  }
  return array;
}

}  // namespace

Parameter Parameters::declare(ParameterSpec spec) {
  Index& size = spec.trainable ? weights_size_ : statistics_size_;
  const Index offset = size;
  size += (spec.shape.elements() + kAlignedFloats - 1) / kAlignedFloats * kAlignedFloats;
  if (size > std::numeric_limits<int>::max()) {
    throw InputError("the network passes the limit of 2^31 parameters at {}\n  use fewer channels",
                     spec.name);
  }
  entries_.push_back({std::move(spec), offset, {}});
  return Parameter(entries_.back().tensor);
}

void Parameters::allocate(Device& device, std::uint64_t seed) {
  weights_ = Tensor::zeros(device, Shape::vector(static_cast<int>(weights_size_)));
  gradients_ = Tensor::zeros(device, weights_.shape());
  if (statistics_size_ > 0) {
    statistics_ = Tensor::zeros(device, Shape::vector(static_cast<int>(statistics_size_)));
  }

  for (auto& [spec, offset, tensor] : entries_) {
    tensor = (spec.trainable ? weights_ : statistics_).view(offset, spec.shape);
    if (spec.trainable) {
      tensor.set_gradient_slot(std::make_shared<GradientSlot>(gradients_.view(offset, spec.shape)));
    }
  }
  load(initial_values(seed));
}

NamedArrays Parameters::initial_values(std::uint64_t seed) const {
  NamedArrays initial;
  for (const Entry& entry : entries_) initial[entry.spec.name] = initial_array(entry.spec, seed);
  return initial;
}

Index Parameters::count() const {
  Index total = 0;
  for (const Entry& entry : entries_)
    total += entry.spec.trainable ? entry.spec.shape.elements() : 0;
  return total;
}

std::vector<WeightMatrix> Parameters::filters() const {
  std::vector<WeightMatrix> found;
  for (const auto& [spec, offset, tensor] : entries_) {
    if (spec.trainable && spec.form == Form::convolution)
      found.push_back({offset, spec.shape.batch, static_cast<int>(spec.shape.sample_elements())});
  }
  return found;
}

NamedArrays Parameters::save() const {
  NamedArrays arrays = save_buffer(weights_, true);
  if (statistics_) arrays.merge(save_buffer(statistics_, false));
  return arrays;
}

void Parameters::load(const NamedArrays& arrays) const {
  load_buffer(arrays, weights_, true);
  if (statistics_) load_buffer(arrays, statistics_, false);
}

NamedArrays Parameters::save_like_weights(const Tensor& flat) const {
  return save_buffer(flat, true);
}

void Parameters::load_like_weights(const NamedArrays& arrays, const Tensor& flat) const {
  load_buffer(arrays, flat, true);
}

void Parameters::expect_to_fit(const NamedArrays& arrays, const std::string& source) const {
  std::vector<std::string> problems;
  std::set<std::string> declared;
  for (const Entry& entry : entries_) {
    const std::string& name = entry.spec.name;
    declared.insert(name);
    const auto found = arrays.find(name);
    if (found == arrays.end()) {
      problems.push_back(name + " is missing");
    } else if (found->second.dims != dims_of(entry.spec)) {
      problems.push_back(fmt::format("{} has the shape [{}], expected [{}]", name,
                                     fmt::join(found->second.dims, ", "),
                                     fmt::join(dims_of(entry.spec), ", ")));
    } else if (!std::ranges::all_of(found->second.values,
                                    [](float value) { return std::isfinite(value); })) {
      problems.push_back(name + " has values that are not finite");
    }
  }
  for (const auto& array : arrays) {
    if (!declared.contains(array.first)) problems.push_back(array.first + " is not in the network");
  }
  if (problems.empty()) return;
  constexpr std::size_t kShown = 3;
  if (const std::size_t all = problems.size(); all > kShown + 1) {
    problems.resize(kShown);
    problems.push_back(fmt::format("and {} more", all - kShown));
  }
  throw InputError("{} does not fit the network that the config describes\n  {}", source,
                   fmt::join(problems, "\n  "));
}

NamedArrays Parameters::save_buffer(const Tensor& flat, bool trainable) const {
  const std::vector<float> host = flat.to_host();
  NamedArrays arrays;
  for (const auto& [spec, offset, tensor] : entries_) {
    if (spec.trainable != trainable) continue;
    const auto values = std::span(host).subspan(offset, spec.shape.elements());
    arrays[spec.name] = {dims_of(spec),
                         reordered(values, spec.shape, order_of(spec), Towards::host)};
  }
  return arrays;
}

void Parameters::load_buffer(const NamedArrays& arrays, const Tensor& flat, bool trainable) const {
  std::vector<float> host(flat.elements());
  for (const auto& [spec, offset, tensor] : entries_) {
    if (spec.trainable != trainable) continue;
    const auto found = arrays.find(spec.name);
    if (found == arrays.end() || found->second.dims != dims_of(spec)) {
      throw InputError("the checkpoint has no values of the right shape for {}", spec.name);
    }
    std::ranges::copy(reordered(found->second.values, spec.shape, order_of(spec), Towards::tensor),
                      host.begin() + offset);
  }
  flat.upload(std::span<const float>(host));
}

Index Parameters::end_of_first_layers() const {
  Index end = 0;
  for (const Entry& entry : entries_) {
    if (entry.spec.trainable && (end == 0 || entry.offset <= weights_size_ / 16))
      end = entry.offset;
  }
  return end;
}

// An op holds the slots that it adds to, until it has run.
bool Parameters::are_gradients_final(Index offset) const {
  return std::ranges::none_of(entries_, [&](const Entry& entry) {
    return entry.offset >= offset && entry.tensor.gradient_slot().use_count() > 1;
  });
}

StagedWeights::StagedWeights(const Parameters& parameters, DType activations)
    : parameters_(parameters) {
  const Tensor& weights = parameters.weights();
  if (weights.device().kind() != DeviceKind::gpu) return;
  const OpScope op("weights");
  const Tensor values = cast(weights, activations);
  gradients_ = Tensor::zeros(weights.device(), weights.shape(), activations);
  for (const auto& [spec, offset, tensor] : parameters.entries_) {
    if (!spec.trainable) continue;
    tensor.gradient_slot()->staged_values = values.view(offset, spec.shape);
    tensor.gradient_slot()->staged_gradient = gradients_.view(offset, spec.shape);
  }
}

StagedWeights::~StagedWeights() {
  for (const Parameters::Entry& entry : parameters_.entries_) {
    if (const GradientSink& slot = entry.tensor.gradient_slot())
      slot->staged_values = slot->staged_gradient = {};
  }
}

void StagedWeights::add_gradients(Index offset) {
  if (!gradients_) return;
  const OpScope op("weights");
  const Shape rest = Shape::vector(static_cast<int>(gradients_.elements() - offset));
  with_activation_type(gradients_.dtype(), [&]<class T>() {
    gpu::launch(gradients_.device(), rest,
                kernels::AddWidened<T>{gradients_.view(offset, rest).data<T>(),
                                       parameters_.gradients().view(offset, rest).data()});
  });
  gradients_ = offset > 0 ? gradients_.view(0, Shape::vector(static_cast<int>(offset))) : Tensor();
}

}  // namespace voxwarp
