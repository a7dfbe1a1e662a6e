description: The margin-boosting paper's Table 3, on ResNet-18; needs a GPU
datasets: [cifar10]
methods: [wider, deeper, robboost-rndinit, robboost-perinit, mrboost-nn-rndinit, mrboost-nn-perinit]
published: mrboost-table3
