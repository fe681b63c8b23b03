dataset:
  type: unpaired
  image_shape: [12, 11, 9]
  intensity: zscore
  train:
    dir: "builtin:unpaired/valid"
    format: nifti
  valid:
    fraction: 0.34
    format: nifti
  fit: resize
  points_space: lps
  orientation: RAS
  labels: [1, 2, 3, 4]
  training_ranges:
    voxel_mm: [2.0, 2.0]
    size_mm: [64.0, 64.0]
    contrast: [971.0, 1220.0]
train:
  method: dvf
  backbone:
    name: local
    extract_levels: [0, 1, 2, 3]
    depth: 3
    num_channel_initial: 8
    encode_kernel_sizes: [7, 3, 3, 3]
    pooling: true
    strides: 2
    padding: same
    decode_kernel_sizes: [3, 3, 3]
    concat_skip: false
    use_additive_upsampling: true
  loss:
    image:
      name: lncc
      kernel_type: gaussian
      weight: 1.0
      kernel_size: 9
      smooth_nr: 1.0e-05
      smooth_dr: 1.0e-05
    label:
      name: dice
      scales: [0, 1]
      kernel: cauchy
      weight: 1.0
      background_weight: 0.0
      smooth_nr: 1.0e-05
      smooth_dr: 1.0e-05
      binary: false
  optimizer:
    name: AdamW
    weight_decay: 0.004
    learning_rate: 0.001
    beta_1: 0.9
    beta_2: 0.999
    epsilon: 1.0e-07
    amsgrad: false
  schedule:
    name: cosine
    warmup_steps: 0
    epochs: 1
    final_factor: 0.0
  preprocess:
    batch_size: 4
    data_augmentation:
      - name: affine
        scale: 0.1
        shared: false
      - name: ddf
        field_strength: 1.0
        low_res_size: [1, 1, 1]
        shared: false
      - name: gamma
        scale: 0.3
        shared: false
      - name: flip
        axes: [0]
        probability: 0.5
    num_parallel_calls: -1
    shuffle_buffer_num_batch: 1
  epochs: 1
  precision: float32
  accumulate: 1
  symmetric: false
  seed: 0
  deterministic: true
  clip_norm: 0.0
  save_period: 1
  keep_checkpoints: 0
  checkpoint_minutes: 10.0
  update_freq: epoch
  best_by: metric/dice_binary
