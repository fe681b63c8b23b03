dataset:
  type: paired
  moving_image_shape: [10, 12, 9]
  fixed_image_shape: [12, 11, 9]
  orientation: as_stored
  labels: [2]
  train:
    pairs: pairs.csv
    format: nifti
  test:
    pairs: one_pair.csv
    format: nifti
  fit: resize
  intensity: minmax
  points_space: lps
  training_ranges:
    voxel_mm: [4.38, 4.54]
    size_mm: [64.0, 65.3]
    contrast: [1230.0, 1230.0]
train:
  backbone:
    name: global
    extract_levels: [0]
    depth: 3
    num_channel_initial: 8
    encode_kernel_sizes: [3, 3, 3, 3]
    pooling: true
    strides: 2
    padding: same
  loss:
    image:
      name: gncc
      weight: 1.0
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
  method: ddf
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
