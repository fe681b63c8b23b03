dataset:
  type: paired
  moving_image_shape: [12, 11, 9]
  fixed_image_shape: [12, 11, 9]
  fit: crop_or_pad
  spacing: 6
  align: affine
  labels: [2]
  train: {pairs: pairs.csv}
  test: {pairs: without_points.csv}
train:
  method: conditional
  backbone: {name: local, num_channel_initial: 2, extract_levels: [0, 1]}
  loss:
    label: {name: dice}
  preprocess: {batch_size: 2}
  epochs: 1
