dataset:
  type: unpaired
  image_shape: [12, 11, 9]
  atlas: {image: fixed.nii.gz, label: fixed_label.nii.gz}
  fit: crop_or_pad
  align: header
  intensity: {name: window, low: 0, high: 1000}
  cache_mb: 10
  train: {dir: "builtin:unpaired/valid", format: nifti, labeled: true}
train:
  backbone: {name: voxelmorph}
  loss:
    image: {name: ssd}
  optimizer: {name: RMSprop}
  preprocess: {batch_size: 6}
  epochs: 1
