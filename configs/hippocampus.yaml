dataset:
  type: unpaired
  image_shape: [32, 48, 40]
  fit: crop_or_pad
  intensity: {name: percentiles, low: 0.5, high: 99.5}
  train: {dir: hippocampus/train, format: nifti, labeled: true}
  valid: {pairs: hippocampus/valid/pairs.csv, format: nifti, labeled: true}
train:
  method: ddf
  backbone: {name: pyramid, channels: [16, 32, 64], steps: 3}
  symmetric: true
  loss:
    image: {name: lncc, weight: 0}
    label: {name: dice, weight: 1.0}
    segmentation: {name: dice, weight: 1.0}
    regularization: [{name: diffusion, weight: 0.15}, {name: fold, weight: 1}]
  optimizer: {name: AdamW, learning_rate: 5.0e-3, beta_2: 0.99, weight_decay: 0.02}
  schedule: {name: cosine, warmup_steps: 50}
  preprocess:
    batch_size: 1
    data_augmentation: [{name: affine, scale: 0.05}, {name: gamma, scale: 0.3}]
  epochs: 24
  save_period: 1000
