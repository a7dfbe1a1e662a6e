description: MRBoost beside PRAdaBoost, with its smallest margin and guarantee
# At the paper's radii, boxes of different classes meet and no margin is positive. Japan2v7 has a radius where one is.
datasets: [ionos, breast, diabet, bank, Japan3v4, spam, GesDvP, wine, {name: Japan2v7, epsilon: 0.01}]
methods:
  - pradaboost
  - mrboost
  - {name: mrboost, label: MRBoost depth 4, parameters: {max_depth: 4, n_estimators: 100}}
  - {name: mrboost, label: Algorithm 1, parameters: {weighting: exponential, n_estimators: 1000}}
folds: 5
repeats: 5
curve_steps: 40
