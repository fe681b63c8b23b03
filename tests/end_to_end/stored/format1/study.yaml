dataset:
  type: paired
  moving_image_shape: [12, 11, 9]
  fixed_image_shape: [12, 11, 9]
  train: {pairs: many_pairs.csv}
  valid: {pairs: one_pair.csv}
train:
  backbone: {name: pyramid, channels: [2]}
  loss:
    image: {name: lncc, kernel_size: 3}
    regularization: {name: diffusion}
  optimizer: {name: Adam, learning_rate: 1e-2}
  schedule: {name: cosine, warmup_steps: 3}
  preprocess: {batch_size: 1}
  save_period: 4
  epochs: 4
