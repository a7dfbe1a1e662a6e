description: The FPRDT paper's table of single trees, on 18 tasks
datasets: [ionos, breast, diabet, bank, Japan3v4, har1v2, spam, GesDvP, wine,
           "cifar10:0v5", "cifar10:0v6", "cifar10:4v8",
           mnist2v6, mnist3v8, F-mnist2v5, F-mnist3v4, F-mnist7v9, mnist1v7]
methods:
  - fprdt
  - decision-tree
  - rigdt-h
  - groot
  - treant
  # A few seconds a fit, where ROCT's authors allow 30 minutes.
  - {name: roct, parameters: {solver_budget: 3, max_clauses: 200000, n_restarts: 150}}
  - prb-tree
time_limit: 600
folds: 5
repeats: 5
published: fprdt-trees
check:
  fprdt:
    tolerance: 0.015
    exceptions:
      - datasets: ["cifar10:0v5", "cifar10:0v6", "cifar10:4v8"]
        above: 0.035
        reason: >-
          Our trees are 2 to 3 points above the paper's. A separate recount with wider boxes confirms it;
          see docs/reproducing.md.
