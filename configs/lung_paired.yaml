# Pairs of lung CT, such as inhalation and exhalation. The folder holds moving_images/ and
# fixed_images/, lung masks in moving_masks/ and fixed_masks/, and landmarks in
# moving_points/ and fixed_points/:
#   train --config lung_paired.yaml --set dataset.train.dir=pairs
# Without landmarks, add train.loss.landmark=null.
dataset:
  type: paired
  moving_image_shape: [192, 160, 192]
  fixed_image_shape: [192, 160, 192]
  orientation: LPS
  # Each lung's box is stretched over the grid, which takes out most of the change in volume.
  fit: crop_to_mask
  intensity: {name: window, low: -1000, high: 200}
  train: {dir: lung, labeled: false}
  valid: {fraction: 0.15, labeled: false}

train:
  backbone: {name: pyramid, channels: [16, 32, 64, 64], steps: 3}
  symmetric: true
  loss:
    # Lung tissue gets darker as it fills, which a local correlation ignores.
    image: {name: lncc, kernel_size: 7, weight: 1.0}
    landmark: {name: ssd, weight: 0.02}
    regularization: {name: diffusion, weight: 1.0}
  optimizer: {name: Adam, learning_rate: 2.0e-3}
  schedule: {name: cosine, warmup_steps: 50}
  preprocess:
    batch_size: 1  # at least one pair for each GPU
    data_augmentation:
      - {name: affine, scale: 0.1, shared: true}
      - {name: affine, scale: 0.02}
  epochs: 500
  save_period: 50
