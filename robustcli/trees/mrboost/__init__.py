"""MRBoost, Algorithm 1 of Zhang, Zhang, Courville, Bengio, Ravikumar and Suggala (ICML 2022)."""
