description: BoxBoost against the best of the FPRDT paper's methods, on its 18 tasks
datasets: [ionos, breast, diabet, bank, Japan3v4, har1v2, spam, GesDvP, wine,
           "cifar10:0v5", "cifar10:0v6", "cifar10:4v8",
           mnist2v6, mnist3v8, F-mnist2v5, F-mnist3v4, F-mnist7v9, mnist1v7]
methods:
  - {name: boxboost, ceiling: true}
  - pradaboost
  - fprdt
  - name: prboosting  # as in fprdt-ensembles, where 25 folds would take over 15 minutes of one core
    repeats: {"cifar10:0v5": 1, "cifar10:0v6": 1, "cifar10:4v8": 1}
  - groot-forest
also: [accuracy, fit_seconds]
time_limit: 600
folds: 5
repeats: 5
