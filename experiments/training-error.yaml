description: The FPRDT paper's figures of training error against splits and rounds
datasets: [breast, diabet, bank, spam]
# ROCT is left out: it chooses all of its splits at once.
methods: [fprdt, decision-tree, rigdt-h, groot, treant, prb-tree,
          pradaboost, adaboost, random-forest, rgbdt, rigdt-forest, groot-forest, prboosting, advboost]
folds: 5
repeats: 1
curve_steps: 20
budget: 10000000
