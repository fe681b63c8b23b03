// Trains a network on scans that never touch a disk, and registers a new pair with it.
#include <voxwarp/voxwarp.h>

#include <cmath>
#include <iostream>
#include <random>

namespace {

using namespace voxwarp;

/// A bright ball of some size and place, with its label.
Scan made_up_scan(std::mt19937& random) {
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  const Vec3 centre{between(9, 14), between(9, 14), between(9, 14)};
  const double radius = between(5, 7);
  const Grid grid{Extent::cube(24), {}};
  Image image = Image::filled(grid);
  Image label = image;
  for (int k = 0; k < 24; ++k) {
    for (int j = 0; j < 24; ++j) {
      for (int i = 0; i < 24; ++i) {
        const double depth = radius - length(Vec3::of(i, j, k) - centre);
        image.at(i, j, k) = static_cast<float>(std::tanh(depth));
        label.at(i, j, k) = depth > 0 ? 1 : 0;
      }
    }
  }
  return {.image = image, .label = label};
}

class Printer final : public TrainingObserver {
 public:
  void on_epoch(const std::vector<MetricsRow>& rows) override {
    std::cout << "epoch " << rows[0].epoch << ": loss " << rows[0].metrics.at("loss") << '\n';
  }
};

}  // namespace

int main() try {
  std::mt19937 random(1);
  ScanSet scans;
  for (int n = 0; n < 16; ++n) scans.scans.push_back(made_up_scan(random));
  const Recipe recipe = Recipe::parse(R"(
    dataset: {type: unpaired, image_shape: [24, 24, 24]}
    train:
      backbone: {name: pyramid, channels: [8, 16, 16]}
      loss: {label: {name: dice}, regularization: {name: diffusion, weight: 0.5}}
      optimizer: {name: Adam, learning_rate: 0.01}
      preprocess: {batch_size: 2}
      epochs: 1
  )");

  Training training(recipe.with("train.epochs=40"), {.training = scans});
  Printer printer;
  training.run(&printer);

  const auto device = open_device();
  const Pair pair{.fixed = made_up_scan(random), .moving = made_up_scan(random)};
  const Scores scores = score(pair, training.model(*device).predict(pair), {.start = Transform()});
  std::cout << "Dice before: " << scores["dice_before"] << "\nDice after: " << scores["dice"]
            << '\n';
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
