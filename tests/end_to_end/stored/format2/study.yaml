dataset:
  type: unpaired
  image_shape: [12, 12, 8]
  fit: crop_or_pad
  spacing: 5.5
  align: template
  intensity: foreground
  train: {pairs: pairs.csv}
  valid: {pairs: one_pair.csv}
train:
  backbone: {name: pyramid, channels: [2, 2]}
  loss:
    image: [{name: lncc, kernel_size: 3}, {name: gncc}]
    label: {name: dice, squared: true}
    segmentation: {name: sampled}
    regularization: {name: diffusion}
  optimizer: {name: Muon, learning_rate: 1e-2}
  schedule: {name: cosine, warmup_steps: 3}
  preprocess: {batch_size: 1}
  steps_per_epoch: 6
  save_period: 4
  epochs: 4
  refine:
    levels: 1
    steps: 3
    loss: {image: {name: lncc, kernel_size: 3}, regularization: {name: diffusion}}
