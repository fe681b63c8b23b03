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
    extract_levels: [0, 1, 2, 3]
  loss:
    image: {name: lncc, weight: 0.1}
    label: {name: dice, weight: 1.0, scales: [0, 1, 2]}
    regularization: {name: bending, weight: 0.5}
  optimizer: {name: Adam, learning_rate: 3.0e-3}
  preprocess:
    batch_size: 4
    data_augmentation: {name: affine, scale: 0.05}
  epochs: 20
  save_period: 10
