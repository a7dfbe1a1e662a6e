description: The rows of Table 2, scaled down for a CPU; not a reproduction
datasets: [cifar10]
methods: [at, at-mce, trades, trades-mce, mart, mart-mce, gair, gair-mce, awp, awp-mce]
parameters:
  network: small-cnn
  epochs: 4
  schedule: one-cycle
  crop_padding: 0
  attack_steps: 4
  attack_step: 0.4
  validation_steps: 10
  test_images: 2000
  autoattack_images: 250
