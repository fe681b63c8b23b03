dataset:
  type: paired
  moving_image_shape: [12, 11, 9]
  fixed_image_shape: [12, 11, 9]
  fit: crop_or_pad
  spacing: [6.0, 6.0, 6.0]
  align: affine
  labels: [2]
  train:
    pairs: pairs.csv
    format: nifti
  test:
    pairs: without_points.csv
    format: nifti
  intensity: minmax
  points_space: lps
  orientation: LAS
  training_ranges:
    voxel_mm: [4.38, 4.54]
    size_mm: [64.0, 65.3]
    contrast: [1230.0, 1230.0]
train:
  method: conditional
  backbone:
    name: local
    num_channel_initial: 2
    extract_levels: [0, 1]
    depth: 1
    encode_kernel_sizes: [7, 3]
    pooling: true
    strides: 2
    padding: same
    decode_kernel_sizes: [3]
    concat_skip: false
    use_additive_upsampling: true
  loss:
    label:
      name: dice
      weight: 1.0
      background_weight: 0.0
      smooth_nr: 1.0e-05
      smooth_dr: 1.0e-05
      scales: [0.0]
      kernel: gaussian
      binary: false
  preprocess:
    batch_size: 2
    data_augmentation:
      name: affine
      scale: 0.1
      shared: false
    num_parallel_calls: -1
    shuffle_buffer_num_batch: 1
  epochs: 1
  precision: float32
  accumulate: 1
  symmetric: false
  seed: 0
  deterministic: true
  optimizer:
    name: Adam
    learning_rate: 0.001
    beta_1: 0.9
    beta_2: 0.999
    epsilon: 1.0e-07
    amsgrad: false
  schedule:
    name: constant
    warmup_steps: 0
  clip_norm: 0.0
  save_period: 1
  keep_checkpoints: 0
  checkpoint_minutes: 10.0
  update_freq: epoch
