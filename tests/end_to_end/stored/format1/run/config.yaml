dataset:
  type: paired
  moving_image_shape: [12, 11, 9]
  fixed_image_shape: [12, 11, 9]
  train:
    pairs: many_pairs.csv
    format: nifti
  valid:
    pairs: one_pair.csv
    format: nifti
  fit: resize
  intensity: minmax
  points_space: lps
  orientation: LAS
  labels: [1, 2, 3, 4]
  training_ranges:
    voxel_mm: [4.38, 4.54]
    size_mm: [64.0, 65.3]
    contrast: [1230.0, 1230.0]
train:
  backbone:
    name: pyramid
    channels: [2]
    full_resolution: false
    steps: 0
  loss:
    image:
      name: lncc
      kernel_size: 3
      weight: 1.0
      kernel_type: rectangular
      smooth_nr: 1.0e-05
      smooth_dr: 1.0e-05
    regularization:
      name: diffusion
      weight: 1.0
  optimizer:
    name: Adam
    learning_rate: !!float 1e-2
    beta_1: 0.9
    beta_2: 0.999
    epsilon: 1.0e-07
    amsgrad: false
  schedule:
    name: cosine
    warmup_steps: 3
    epochs: 4
    final_factor: 0.0
  preprocess:
    batch_size: 1
    data_augmentation:
      name: affine
      scale: 0.1
      shared: false
    num_parallel_calls: -1
    shuffle_buffer_num_batch: 1
  save_period: 4
  epochs: 4
  precision: float32
  method: ddf
  accumulate: 1
  symmetric: false
  seed: 0
  deterministic: true
  clip_norm: 0.0
  keep_checkpoints: 0
  checkpoint_minutes: 10.0
  update_freq: epoch
  best_by: metric/dice_binary
