dataset:
  type: paired
  moving_image_shape: [12, 11, 9]
  fixed_image_shape: [12, 11, 9]
  fit: crop_to_mask
  align: mass
  intensity: percentiles
  train: {pairs: pairs.csv}
  valid: {pairs: one_pair.csv}
train:
  backbone: {name: pyramid}
  loss:
    image: [{name: lncc}, {name: gncc}, {name: gmi}, {name: ssd}, {name: mind}]
    label: [{name: dice}, {name: jaccard}, {name: cross-entropy}, {name: ssd}]
    segmentation: {name: dice}
    landmark: {name: ssd}
    regularization: [{name: bending}, {name: gradient}, {name: diffusion}, {name: fold}]
  preprocess: {batch_size: 2}
  epochs: 1
