dataset:
  type: unpaired
  image_shape: [12, 11, 9]
  intensity: zscore
  train: {dir: "builtin:unpaired/valid"}
  valid: {fraction: 0.34}
train:
  method: dvf
  backbone: {name: local}
  loss:
    image: {name: lncc, kernel_type: gaussian}
    label: {name: dice, scales: [0, 1], kernel: cauchy}
  optimizer: {name: AdamW}
  schedule: {name: cosine}
  preprocess:
    batch_size: 4
    data_augmentation: [{name: affine}, {name: ddf}, {name: gamma}, {name: flip, axes: [0]}]
  epochs: 1
