description: BoxBoost against PRAdaBoost, on tasks from neither the paper nor BoxBoost's development
datasets: [Japan2v9, Japan6v8, Japan1v7, GesPvR, GesHvD, mnist0v5, mnist2v7, F-mnist2v4, F-mnist1v8, "cifar10:2v9"]
methods:
  - {name: boxboost, ceiling: true}
  - pradaboost
folds: 5
repeats: 1
