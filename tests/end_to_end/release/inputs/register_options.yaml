register:
  loss:
    image: [{name: ssd}, {name: gncc, weight: 0.1}]
    regularization: [{name: diffusion}, {name: bending, weight: 0.1}]
  intensity: minmax
  align: mass
  affine_steps: 10
  spacing: 5
  levels: 2
  steps: 10
  step_size: 0.1
  blur: 1
