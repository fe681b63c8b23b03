# A quick recipe for the hippocampus scans of the Medical Segmentation Decathlon; docs/accuracy.md
# says where to get them. Point it at your copy:
#   --set dataset.train.dir=FOLDER dataset.valid.pairs=PAIRS.csv
dataset:
  type: unpaired
  # Smaller than most scans, but it holds nearly every label, and time goes with the voxels.
  image_shape: [32, 48, 40]
  fit: crop_or_pad
  intensity: percentiles
  train: {dir: hippocampus/train, format: nifti, labeled: true}
  valid: {pairs: hippocampus/valid/pairs.csv, format: nifti, labeled: true}

train:
  method: ddf
  backbone: {name: pyramid, channels: [8, 16, 32, 64], full_resolution: true, steps: 3}
  symmetric: true
  loss:
    # Labels say nothing of their insides. The image loss, the squares in Dice and the margin of
    # fold keep the field from gaining overlap by squeezing them.
    image: {name: lncc, kernel_size: 5, weight: 0.1}
    label: {name: dice, squared: true, weight: 1}
    segmentation: {name: dice, weight: 1}
    regularization:
      - {name: diffusion, weight: 0.15}
      - {name: fold, margin: 0.8, weight: 1}
  optimizer: {name: AdamW, learning_rate: 5.0e-3, beta_2: 0.99, weight_decay: 0.02}
  schedule: {name: cosine, warmup_steps: 50}
  preprocess:
    batch_size: 1  # at least one pair for each GPU
    data_augmentation:
      - {name: affine, scale: 0.05}
      - {name: gamma}
  epochs: 42
  save_period: 14
