# The recommended backbone, which warps features between its levels.
dataset:
  type: unpaired
  image_shape: [48, 64, 48]
  fit: crop_or_pad
  train: {dir: "builtin:unpaired/train", format: nifti, labeled: true}
  valid: {dir: "builtin:unpaired/valid", format: nifti, labeled: true}

train:
  method: ddf
  backbone: {name: pyramid, channels: [16, 32, 64], steps: 0}
  loss:
    image: {name: lncc, weight: 0.1}
    label: {name: dice, weight: 1.0}
    regularization: {name: diffusion, weight: 0.3}
  optimizer: {name: Adam, learning_rate: 2.0e-3}
  preprocess: {batch_size: 1, data_augmentation: []}
  epochs: 1
