description: The FPRDT paper's table of ensembles, on 18 tasks
datasets: [ionos, breast, diabet, bank, Japan3v4, har1v2, spam, GesDvP, wine,
           "cifar10:0v5", "cifar10:0v6", "cifar10:4v8",
           mnist2v6, mnist3v8, F-mnist2v5, F-mnist3v4, F-mnist7v9, mnist1v7]
# A cell whose 25 folds would take over 15 minutes of one core gets 5.
methods:
  - pradaboost
  - name: adaboost
    repeats: {"cifar10:0v5": 1, "cifar10:0v6": 1, "cifar10:4v8": 1}
  - random-forest
  - name: rgbdt
    repeats: {"cifar10:0v5": 1, "cifar10:0v6": 1, "cifar10:4v8": 1}
  - rigdt-forest
  - groot-forest
  - name: prboosting
    repeats: {"cifar10:0v5": 1, "cifar10:0v6": 1, "cifar10:4v8": 1}
  - name: advboost
    repeats: {"cifar10:0v5": 1, "cifar10:0v6": 1, "cifar10:4v8": 1,
              mnist2v6: 1, mnist3v8: 1, F-mnist3v4: 1, F-mnist7v9: 1, mnist1v7: 1}
time_limit: 600
folds: 5
repeats: 5
published: fprdt-ensembles
check:
  pradaboost:
    tolerance: 0.015
