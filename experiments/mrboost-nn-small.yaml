description: The rows of Table 3, scaled down for a CPU; not a reproduction
datasets: [cifar10]
methods: [wider, deeper, robboost-rndinit, robboost-perinit, mrboost-nn-rndinit, mrboost-nn-perinit]
parameters:
  network: small-cnn
  epochs: 6
  schedule: one-cycle
  attack_steps: 3
  attack_step: 0.5
  validation_steps: 10
  test_images: 2000
  autoattack_images: 250
