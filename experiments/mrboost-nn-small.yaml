description: The rows of Table 3, scaled down for a CPU; not a reproduction
datasets: [cifar10]
methods: [wider, deeper, robboost-rndinit, robboost-perinit, mrboost-nn-rndinit, mrboost-nn-perinit]
parameters:
  network: small-cnn
  epochs: 2
  schedule: one-cycle
  crop_padding: 0
  attack_steps: 2
  attack_step: 0.625
  validation_steps: 10
  test_images: 1000
  autoattack_images: 250
