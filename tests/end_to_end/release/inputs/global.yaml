dataset:
  type: paired
  moving_image_shape: [10, 12, 9]
  fixed_image_shape: [12, 11, 9]
  orientation: as_stored
  labels: [2]
  train: {pairs: pairs.csv}
  test: {pairs: one_pair.csv}
train:
  backbone: {name: global}
  loss:
    image: {name: gncc}
  preprocess: {batch_size: 2}
  epochs: 1
