dataset:
  type: unpaired
  image_shape: [12, 12, 8]
  fit: crop_or_pad
  spacing: 5.5
  align: header
  slice_axis: 2
  intensity: foreground
  train: {pairs: pairs.csv}
  valid: {pairs: pairs.csv}
train:
  backbone: {name: pyramid, channels: [2, 2]}
  segmenter: {places: [2, 2, 2], detail: {zoom: [2, 2, 1], patch: [5, 4, 6], channels: [2, 2]}}
  loss:
    image: {name: lncc, kernel_size: 3}
    label: {name: dice}
    segmentation: {name: sampled}
    regularization: {name: diffusion}
  optimizer: {name: Muon, learning_rate: 1e-2}
  schedule: {name: cosine, warmup_steps: 3}
  preprocess: {batch_size: 1, data_augmentation: {name: affine, shared: true, in_plane: true}}
  steps_per_epoch: 6
  save_period: 4
  epochs: 4
  best_by: last
  refine: {steps: 1, levels: 2}
