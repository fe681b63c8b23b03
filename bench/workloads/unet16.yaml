# Strided convolutions, mutual information, and seven squarings at full resolution.
dataset:
  type: unpaired
  image_shape: [48, 64, 48]
  fit: crop_or_pad
  train: {dir: "builtin:unpaired/train", format: nifti, labeled: true}
  valid: {dir: "builtin:unpaired/valid", format: nifti, labeled: true}

train:
  method: dvf
  backbone: {name: unet, num_channel_initial: 16, depth: 3, pooling: false, concat_skip: true}
  loss:
    image: {name: gmi, weight: 1.0}
    label: {name: dice, weight: 0.2, scales: [0, 1, 2, 4, 8, 16]}
    regularization: {name: gradient, weight: 0.1}
  optimizer: {name: Adam, learning_rate: 1.0e-3}
  preprocess: {batch_size: 2, data_augmentation: []}
  epochs: 1
