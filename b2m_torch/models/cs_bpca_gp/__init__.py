"""CS-BPCA-GP: compressed sensing, Bayesian PCA and Gaussian processes."""
