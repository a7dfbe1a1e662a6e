description: The margin-boosting paper's Table 2, on WRN-34-10; needs a GPU
datasets: [cifar10]
methods: [at, at-mce, trades, trades-mce, mart, mart-mce, gair, gair-mce, awp, awp-mce]
published: mrboost-table2
