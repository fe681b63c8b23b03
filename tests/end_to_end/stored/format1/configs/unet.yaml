dataset:
  type: grouped
  image_shape: [12, 11, 9]
  intensity: symmetric
  labels: masks
  train:
    dir: "builtin:grouped/valid"
    format: nifti
  fit: resize
  intra_group_prob: 1.0
  intra_group_option: unconstrained
  sample_image_in_group: true
  points_space: lps
  orientation: RAS
  training_ranges:
    voxel_mm: [2.0, 2.0]
    size_mm: [64.0, 64.0]
    contrast: [912.0, 1220.0]
train:
  backbone:
    name: unet
    control_points: 3
    extract_levels: [0]
    depth: 3
    num_channel_initial: 8
    encode_kernel_sizes: [3, 3, 3, 3]
    pooling: true
    strides: 2
    padding: same
    decode_kernel_sizes: [3, 3, 3]
    concat_skip: false
  loss:
    image:
      name: lncc
      kernel_type: triangular
      weight: 1.0
      kernel_size: 9
      smooth_nr: 1.0e-05
      smooth_dr: 1.0e-05
  optimizer:
    name: SGD
    learning_rate: 0.01
    momentum: 0.0
    nesterov: false
  preprocess:
    batch_size: 2
    data_augmentation: []
    num_parallel_calls: -1
    shuffle_buffer_num_batch: 1
  epochs: 1
  precision: float32
  method: ddf
  accumulate: 1
  symmetric: false
  seed: 0
  deterministic: true
  schedule:
    name: constant
    warmup_steps: 0
  clip_norm: 0.0
  save_period: 1
  keep_checkpoints: 0
  checkpoint_minutes: 10.0
  update_freq: epoch
