description: FPRDT, PRAdaBoost and a plain tree on the six bundled datasets
datasets: [ionos, breast, diabet, bank, spam, wine]
methods: [fprdt, pradaboost, decision-tree]
folds: 5
repeats: 5
published: [fprdt-trees, fprdt-ensembles]
check:
  fprdt:
    tolerance: 0.015
  pradaboost:
    tolerance: 0.015
