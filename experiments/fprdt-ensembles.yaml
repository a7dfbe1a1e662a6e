description: The FPRDT paper's table of ensembles, on 18 tasks
datasets: [ionos, breast, diabet, bank, Japan3v4, har1v2, spam, GesDvP, wine,
           "cifar10:0v5", "cifar10:0v6", "cifar10:4v8",
           mnist2v6, mnist3v8, F-mnist2v5, F-mnist3v4, F-mnist7v9, mnist1v7]
methods: [pradaboost, adaboost, random-forest]
folds: 5
repeats: 5
published: fprdt-ensembles
check:
  pradaboost:
    tolerance: 0.015
