dataset:
  type: paired
  moving_image_shape: [12, 11, 9]
  fixed_image_shape: [12, 11, 9]
  fit: crop_to_mask
  align: mass
  intensity: percentiles
  train:
    pairs: pairs.csv
    format: nifti
  valid:
    pairs: one_pair.csv
    format: nifti
  mask_margin: 5.0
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
    channels: [16, 32, 64]
    full_resolution: false
    steps: 0
  loss:
    image:
      - name: lncc
        weight: 1.0
        kernel_size: 9
        kernel_type: rectangular
        smooth_nr: 1.0e-05
        smooth_dr: 1.0e-05
      - name: gncc
        weight: 1.0
      - name: gmi
        weight: 1.0
        num_bins: 23
        sigma_ratio: 0.5
      - name: ssd
        weight: 1.0
      - name: mind
        weight: 1.0
        radius: 1
        dilation: 2
    label:
      - name: dice
        weight: 1.0
        background_weight: 0.0
        smooth_nr: 1.0e-05
        smooth_dr: 1.0e-05
        scales: [0.0]
        kernel: gaussian
        binary: false
      - name: jaccard
        weight: 1.0
        background_weight: 0.0
        smooth_nr: 1.0e-05
        smooth_dr: 1.0e-05
        scales: [0.0]
        kernel: gaussian
        binary: false
      - name: cross-entropy
        weight: 1.0
        background_weight: 0.0
        smooth: 1.0e-05
        binary: false
        scales: [0.0]
        kernel: gaussian
      - name: ssd
        weight: 1.0
        scales: [0.0]
        kernel: gaussian
    segmentation:
      name: dice
      weight: 1.0
    landmark:
      name: ssd
      weight: 1.0
    regularization:
      - name: bending
        weight: 1.0
      - name: gradient
        weight: 1.0
        l1: false
      - name: diffusion
        weight: 1.0
      - name: fold
        weight: 1.0
        margin: 0.1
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
  best_by: metric/dice_binary
