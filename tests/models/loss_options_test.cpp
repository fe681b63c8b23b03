// Losses that are made in code, and the defaults that suit one pair.
#include <gtest/gtest.h>

#include "engine/config/yaml.h"
#include "models/losses/loss.h"
#include "models/objective.h"
#include "tests/support/messages.h"

namespace voxwarp::test {
namespace {

TEST(Losses, OptionsMadeInCodeAreChecked) {
  const auto making = [](const Losses& losses) {
    return [losses] { const Objective objective(losses, {}); };
  };
  EXPECT_TRUE(fails_with(making({.image = {loss::Lncc{.kernel_size = 4}}}),
                         {"image.kernel_size is 4", "odd"}));
  EXPECT_TRUE(fails_with(making({.regularization = {loss::Bending{}, loss::Fold{.weight = -1}}}),
                         {"regularization[1].weight is -1.0", "at least 0"}));
}

Losses pairwise(const std::string& yaml) {
  const Setting config = parse_yaml(yaml, "a.yaml");
  Keys keys(config);
  Losses losses;
  describe_pairwise(keys, losses);
  keys.reject_unknown_keys();
  return losses;
}

std::string text_of(Losses losses) {
  Keys keys;
  describe_pairwise(keys, losses);
  return to_string(keys.resolved());
}

TEST(PairwiseLosses, HaveTheirOwnDefaults) {
  EXPECT_EQ(text_of(pairwise("")),
            text_of({.image = {loss::Lncc{.kernel_size = 5}},
                     .regularization = {loss::Diffusion{0.4 * 0.7}, loss::Divergence{0.7 * 0.7}}}));
  EXPECT_EQ(
      text_of(
          pairwise("{image: [{name: ssd}, {name: mind}], regularization: [{}, {name: bending}]}")),
      "{image: [{name: ssd, weight: 1.0}, {name: mind, weight: 1.0, radius: 0, dilation: 2}], "
      "regularization: [{name: diffusion, weight: 0.05}, {name: bending, weight: 1.0}]}");
  EXPECT_EQ(std::get<loss::Lncc>(pairwise("image: {kernel_size: 7}").image[0]).smooth_nr, 0);
  EXPECT_TRUE(pairwise(text_of(pairwise("regularization: []"))).regularization.empty());
  for (const ImageLoss& image : alternatives_of(ImageLoss{})) {
    EXPECT_EQ(text_of(pairwise_losses(name_of(image))),
              text_of(pairwise("image: {name: " + std::string(name_of(image)) + "}")));
  }
}

TEST(PairwiseLosses, RefuseWhatCannotGuideOnePair) {
  EXPECT_TRUE(
      fails_with([] { pairwise("label: {name: dice}"); }, {"a.yaml:1: label", "only for scoring"}));
  EXPECT_TRUE(fails_with([] { pairwise("image: []"); }, {"image is []", "at least one"}));
  EXPECT_TRUE(fails_with([] { pairwise("image: {weight: 0}"); }, {"weight above zero"}));
  EXPECT_TRUE(fails_with([] { pairwise_losses("lnc"); }, {"loss is lnc", "did you mean lncc"}));
}

}  // namespace
}  // namespace voxwarp::test
