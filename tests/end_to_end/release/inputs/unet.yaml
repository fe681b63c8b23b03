dataset:
  type: grouped
  image_shape: [12, 11, 9]
  intensity: symmetric
  labels: masks
  train: {dir: "builtin:grouped/valid"}
train:
  backbone: {name: unet, control_points: 3}
  loss:
    image: {name: lncc, kernel_type: triangular}
  optimizer: {name: SGD}
  preprocess: {batch_size: 2, data_augmentation: []}
  epochs: 1
