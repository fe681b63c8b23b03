dataset:
  type: unpaired
  image_shape: [12, 11, 9]
  atlas:
    image: fixed.nii.gz
    label: fixed_label.nii.gz
  fit: crop_or_pad
  align: header
  intensity:
    name: window
    low: 0
    high: 1000
  cache_mb: 10
  train:
    dir: "builtin:unpaired/valid"
    format: nifti
    labeled: true
  points_space: lps
  orientation: RAS
  spacing: [2.0, 2.0, 2.0]
  labels: [1, 2, 3, 4]
  training_ranges:
    voxel_mm: [2.0, 4.38]
    size_mm: [64.0, 65.3]
    contrast: [971.0, 1260.0]
train:
  backbone:
    name: voxelmorph
    encoder: [16, 32, 32, 32]
    decoder: [32, 32, 32, 32, 32, 16, 16]
  loss:
    image:
      name: ssd
      weight: 1.0
  optimizer:
    name: RMSprop
    learning_rate: 0.001
    rho: 0.9
    momentum: 0.0
    epsilon: 1.0e-07
    centered: false
  preprocess:
    batch_size: 6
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
  schedule:
    name: constant
    warmup_steps: 0
  clip_norm: 0.0
  save_period: 1
  keep_checkpoints: 0
  checkpoint_minutes: 10.0
  update_freq: epoch
