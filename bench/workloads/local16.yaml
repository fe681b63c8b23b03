# A wide `local`: the 7×7×7 windows of its first level take most of a step.
dataset:
  type: unpaired
  image_shape: [48, 64, 48]
  fit: crop_or_pad
  train: {dir: "builtin:unpaired/train", format: nifti, labeled: true}
  valid: {dir: "builtin:unpaired/valid", format: nifti, labeled: true}

train:
  method: ddf
  backbone: {name: local, num_channel_initial: 16, extract_levels: [0, 1, 2, 3]}
  loss:
    image: {name: lncc, weight: 0.1}
    label: {name: dice, weight: 1.0, scales: [0, 1, 2, 4, 8, 16]}
    regularization: {name: bending, weight: 0.5}
  optimizer: {name: Adam, learning_rate: 1.0e-3}
  preprocess: {batch_size: 2, data_augmentation: []}
  epochs: 1
