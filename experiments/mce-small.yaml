description: The rows of Table 2, scaled down for a CPU; not a reproduction
datasets: [cifar10]
methods: [at, at-mce, trades, trades-mce, mart, mart-mce, gair, gair-mce, awp, awp-mce]
parameters:
  network: small-cnn
  epochs: 3
  schedule: one-cycle
  crop_padding: 0
  attack_steps: 3
  attack_step: 0.5
  validation_steps: 10
  test_images: 1000
  autoattack_images: 250
