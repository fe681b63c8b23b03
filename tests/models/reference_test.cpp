// Values and gradients against those that DeepReg computed (tests/reference).
#include <gtest/gtest.h>

#include <algorithm>

#include "core/host_array.h"
#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/ops/warp.h"
#include "core/optim/optimizer.h"
#include "core/tape.h"
#include "engine/checkpoint/safetensors.h"
#include "engine/config/yaml.h"
#include "models/layers/layers.h"
#include "models/network.h"
#include "models/objective.h"
#include "tests/support/files.h"
#include "tests/support/numbers.h"
#include "tests/support/test_device.h"

namespace voxwarp::test {
namespace {

constexpr double kOpTolerance = 1e-4;
constexpr double kNetworkTolerance = 1e-3;

class Reference {
 public:
  Reference(const std::string& name, Device& device)
      : file_(read_safetensors(source_folder() / "tests/reference" / (name + ".safetensors"))),
        device_(device) {}

  Setting config() const { return parse_yaml(file_.metadata.at("config"), "reference"); }
  bool has(const std::string& name) const { return file_.arrays.contains(name); }
  const std::vector<float>& values(const std::string& name) const {
    return file_.arrays.at(name).values;
  }

  /// One channel, or all of them.
  Tensor volume(const std::string& name, std::optional<int> channel = {}) const {
    const std::vector<int> dims(file_.arrays.at(name).dims.begin(),
                                file_.arrays.at(name).dims.end());
    const Shape shape{dims[0], {dims[2], dims[3], dims[4]}, dims[1]};
    const std::vector<float> all =
        reordered(values(name), shape, HostOrder::channels_first, Towards::tensor);
    if (!channel) return Tensor::from_host(device_, shape, all);
    std::vector<float> one;
    for (std::size_t n = *channel; n < all.size(); n += shape.channels) one.push_back(all[n]);
    return Tensor::from_host(device_, shape.with_channels(1), one);
  }

  NamedArrays arrays_under(const std::string& prefix) const {
    NamedArrays arrays;
    for (const auto& [name, array] : file_.arrays) {
      if (name.starts_with(prefix)) arrays[name.substr(prefix.size())] = array;
    }
    return arrays;
  }

  double error_of(const Tensor& tensor, const std::string& name) const {
    return relative_error(
        reordered(tensor.to_host(), tensor.shape(), HostOrder::channels_first, Towards::host),
        values(name));
  }

 private:
  Safetensors file_;
  Device& device_;
};

std::vector<std::string> references_named(std::initializer_list<std::string_view> prefixes) {
  std::vector<std::string> names;
  for (const auto& file :
       std::filesystem::directory_iterator(source_folder() / "tests/reference")) {
    for (const std::string_view prefix : prefixes) {
      if (file.path().stem().string().starts_with(prefix)) names.push_back(file.path().stem());
    }
  }
  return names;
}

/// That loss as each of DeepReg's kinds that has one of its name, with DeepReg's defaults.
std::vector<Objective::Term> terms_named_by(Setting entry) {
  if (entry.find("name")->text.ends_with("ncc") && entry.find("smooth_nr") == nullptr)
    entry.set("smooth_nr", Setting::scalar("1e-5"));
  Setting config;
  const auto offer = [&](std::string_view kind, const auto& variant) {
    for (const auto& alternative : alternatives_of(variant)) {
      if (name_of(alternative) == entry.find("name")->text) config.set(kind, entry);
    }
  };
  offer("image", ImageLoss{});
  offer("label", LabelLoss{});
  offer("regularization", Regularization{});
  return Objective(from_config<Losses>(config, DataSetup{}), {}).terms();
}

class DeepReg : public testing::Test {
 protected:
  std::unique_ptr<Device> device = open_test_device();
};

TEST_F(DeepReg, Losses) {
  int compared = 0;
  for (const std::string& name : references_named({"loss_"})) {
    const Reference reference(name, *device);
    const bool of_field = reference.has("ddf");
    // ssd is both an image loss and a label loss.
    for (const Objective::Term& term : terms_named_by(reference.config())) {
      SCOPED_TRACE(name);
      const Tensor input = with_gradient(reference.volume(of_field ? "ddf" : "pred"));
      const Tensor truth = of_field ? Tensor() : reference.volume("true");
      const Tensor zero_field = Tensor::zeros(*device, input.shape().with_channels(3));
      const PairBatch batch{{input, input}, {truth, truth}};
      const Prediction prediction{of_field ? input : zero_field};

      Tape tape;
      LossInputs inputs(batch, prediction, {.labels = {1, false}});
      const Tensor value = term.loss(inputs);
      EXPECT_LT(reference.error_of(value, "value"), kOpTolerance);
      tape.backward(value, filled(*device, value.shape(), 1));
      EXPECT_LT(
          reference.error_of(input.gradient_slot()->take(), of_field ? "grad_ddf" : "grad_pred"),
          kOpTolerance);
      ++compared;
    }
  }
  EXPECT_EQ(compared, 16);
}

TEST_F(DeepReg, Warp) {
  const Reference reference("warp", *device);
  const Tensor volume = with_gradient(reference.volume("volume"));
  const Tensor field = with_gradient(reference.volume("ddf"));
  Tape tape;
  const Tensor warped = warp(volume, field, Outside::zero);
  EXPECT_LT(reference.error_of(warped, "out"), kOpTolerance);
  tape.backward(warped, reference.volume("grad_out"));
  EXPECT_LT(reference.error_of(volume.gradient_slot()->take(), "grad_volume"), kOpTolerance);
  EXPECT_LT(reference.error_of(field.gradient_slot()->take(), "grad_ddf"), kOpTolerance);
}

TEST_F(DeepReg, Resize) {
  const Reference reference("resize", *device);
  EXPECT_LT(reference.error_of(resize(reference.volume("volume"), {5, 13, 4}), "out"),
            kOpTolerance);
}

TEST_F(DeepReg, ControlPoints) {
  const Reference reference("extra_control_points", *device);
  EXPECT_LT(reference.error_of(through_control_points(reference.volume("field"), {2, 4, 3}), "out"),
            kOpTolerance);
}

TEST_F(DeepReg, Networks) {
  const auto names = references_named({"backbone_", "extra_conditional", "extra_unet"});
  EXPECT_EQ(names.size(), 6);
  for (const std::string& name : names) {
    SCOPED_TRACE(name);
    const Reference reference(name, *device);
    const bool is_conditional = name == "extra_conditional";
    Setting train = Setting::map();
    train.set("method", Setting::scalar(is_conditional ? "conditional" : "ddf"));
    train.set("backbone", reference.config());
    const PairBatch batch{
        {reference.volume("images", 0), is_conditional ? reference.volume("images", 2) : Tensor()},
        {reference.volume("images", 1)}};
    const Extent extent = batch.fixed.image.extent();
    Network model(from_config<NetworkOptions>(train), {extent, extent});
    Parameters& parameters = model.parameters();
    parameters.allocate(*device, 0);
    // DeepReg does not count the batches behind its running statistics.
    NamedArrays weights = reference.arrays_under("weight/");
    for (const auto& [key, array] : parameters.save()) {
      if (key.ends_with("num_batches_tracked")) weights[key] = array;
    }
    parameters.expect_to_fit(weights, name);
    parameters.load(weights);

    const auto output = [&](bool training) {
      const Prediction prediction = model.forward(batch, {.training = training});
      return is_conditional ? prediction.label : prediction.ddf;
    };
    EXPECT_LT(reference.error_of(output(false), "out_eval"), kNetworkTolerance);
    Tape tape;
    const Tensor trained = output(true);
    EXPECT_LT(reference.error_of(trained, "out_train"), kNetworkTolerance);
    tape.backward(trained, reference.volume("grad_out"));
    for (const auto& [key, gradient] : parameters.save_like_weights(parameters.gradients())) {
      EXPECT_LT(relative_error(gradient.values, reference.values("grad/" + key)), kNetworkTolerance)
          << key;
    }
  }
}

TEST_F(DeepReg, Optimizers) {
  const auto names = references_named({"optimizer_"});
  EXPECT_EQ(names.size(), 3);
  for (const std::string& name : names) {
    const Reference reference(name, *device);
    const std::vector<float>& start = reference.values("start");
    const Tensor weights = Tensor::from_host(*device, Shape::vector(16), start);
    const Tensor gradients = weights.like();
    Optimizer optimizer({from_config<UpdateRule>(reference.config())}, weights, gradients);
    for (std::size_t step = 0; step < 5; ++step) {
      gradients.upload(std::span(reference.values("grads")).subspan(16 * step, 16));
      optimizer.step(0);
      // The change is far smaller than the weights, so it is the stricter thing to compare.
      std::vector<float> moved = weights.to_host();
      std::vector<float> wanted(16);
      for (std::size_t n = 0; n < 16; ++n) {
        moved[n] -= start[n];
        wanted[n] = reference.values("after_each_step")[16 * step + n] - start[n];
      }
      EXPECT_LT(relative_error(moved, wanted), kOpTolerance) << name << ", step " << step;
    }
  }
}

}  // namespace
}  // namespace voxwarp::test
