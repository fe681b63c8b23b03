# Brain MRI of one contrast, with no labels: any scan is registered to any other. The grid holds an
# adult brain at 1 mm. Point it at a folder of scans:
#   train --config brain_unlabeled.yaml --set dataset.train.dir=scans
# To register every scan to one template, add dataset.atlas=template.nii.gz.
dataset:
  type: unpaired
  image_shape: [160, 192, 224]
  orientation: LIA
  fit: crop_or_pad
  spacing: 1
  align: mass
  intensity: percentiles
  train: {dir: brain, labeled: false}
  valid: {fraction: 0.1, labeled: false}

train:
  backbone: {name: pyramid, channels: [16, 32, 64, 64], steps: 3}
  symmetric: true
  loss:
    image: {name: lncc, weight: 1.0}
    regularization: {name: diffusion, weight: 1.0}
  optimizer: {name: Adam, learning_rate: 2.0e-3}
  schedule: {name: cosine, warmup_steps: 50}
  preprocess:
    batch_size: 1  # at least one pair for each GPU
    data_augmentation:
      - {name: affine, scale: 0.03}
      - {name: gamma}
  epochs: 200
  save_period: 20
