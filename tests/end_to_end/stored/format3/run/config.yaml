dataset:
  type: unpaired
  image_shape: [12, 12, 8]
  fit: crop_or_pad
  spacing: [5.5, 5.5, 5.5]
  align: header
  orientation: LAS
  slice_axis: 2
  intensity: foreground
  labels: [1, 2, 3, 4]
  training_ranges:
    voxel_mm: [4.38, 4.54]
    size_mm: [64.0, 65.3]
    contrast: [1230.0, 1230.0]
  channels: 1
  train:
    pairs: pairs.csv
    format: nifti
  valid:
    pairs: pairs.csv
    format: nifti
  points_space: lps
train:
  method: ddf
  backbone:
    name: pyramid
    channels: [2, 2]
    full_resolution: false
    steps: 3
  loss:
    image:
      name: lncc
      weight: 1.0
      kernel_size: 3
      kernel_type: rectangular
      smooth_nr: 0.0
      smooth_dr: 1.0e-05
    label:
      name: dice
      weight: 1.0
      background_weight: 0.0
      smooth_nr: 1.0e-05
      smooth_dr: 1.0e-05
      scales: [0.0]
      kernel: gaussian
      binary: false
      squared: false
    regularization:
      name: diffusion
      weight: 1.0
    segmentation:
      name: sampled
      weight: 1.0
  segmenter:
    places: [2, 2, 2]
    detail:
      zoom: [2, 2, 1]
      patch: [5, 4, 6]
      channels: [2, 2]
  epochs: 2
  steps_per_epoch: 6
  validation_pairs: 0
  compare_pairs: 0
  refine:
    steps: 1
    levels: 2
    step_size: 0.3
    blur: 1.0
    coarse_steps: 40
    detail_steps: 14
    symmetric: false
    weigh_overlap: true
    match_contrast: false
    adaptive: true
    smoothness: 1.0
    loss:
      image:
        name: lncc
        weight: 1.0
        kernel_size: 5
        kernel_type: rectangular
        smooth_nr: 0.0
        smooth_dr: 1.0e-05
      regularization:
        - name: diffusion
          weight: 0.27999999999999997
        - name: divergence
          weight: 0.48999999999999994
  preprocess:
    batch_size: 1
    data_augmentation:
      name: affine
      scale: 0.1
      isotropic: false
      in_plane: true
      shared: true
    num_parallel_calls: -1
    shuffle_buffer_num_batch: 1
  accumulate: 1
  symmetric: false
  seed: 0
  deterministic: true
  precision: float32
  optimizer:
    name: Muon
    learning_rate: 0.01
    beta_1: 0.9
    beta_2: 0.999
    epsilon: 1.0e-07
    amsgrad: false
    weight_decay: 0.004
  schedule:
    name: cosine
    warmup_steps: 3
    epochs: 4
    final_factor: 0.0
  clip_norm: 0.0
  save_period: 4
  keep_checkpoints: 0
  checkpoint_minutes: 10.0
  best_by: last
  update_freq: epoch
