# The release writes no config for register, so these are from its manual.
register:
  loss:
    image: {name: lncc, weight: 1, kernel_size: 5, kernel_type: rectangular, smooth_nr: 0, smooth_dr: 1e-5}
    regularization: {name: diffusion, weight: 0.7}
  intensity: {name: percentiles, low: 0.5, high: 99.5}
  align: best
  affine_steps: 40
  levels: 3
  steps: 40
  step_size: 0.3
  blur: 0.5
