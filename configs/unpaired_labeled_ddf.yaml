# A small DDF network in DeepReg's format, on the built-in sample data. To train on your own scans,
# point each `dir` at a folder that holds images/ and labels/.
dataset:
  type: unpaired
  image_shape: [32, 32, 32]
  train: {dir: "builtin:unpaired/train", format: nifti, labeled: true}
  valid: {dir: "builtin:unpaired/valid", format: nifti, labeled: true}
  test: {dir: "builtin:unpaired/test", format: nifti, labeled: true}

train:
  method: ddf
  backbone:
    name: local
    num_channel_initial: 4
    extract_levels: [1, 2]
  loss:
    image: {name: lncc, weight: 0.3, kernel_size: 5}
    label: {name: dice, weight: 1.0, scales: [0, 2]}
    regularization: {name: bending, weight: 0.5}
  optimizer: {name: Adam, learning_rate: 2.0e-3}
  # The one key that DeepReg lacks. Without a decay, validation is erratic in so short a run.
  schedule: {name: cosine, epochs: 60, final_factor: 0.1}
  preprocess:
    batch_size: 4
    data_augmentation: {name: affine, scale: 0.02}
  epochs: 60
  save_period: 20
