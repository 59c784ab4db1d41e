"""How good a model is: metrics, simulation and the posterior check."""
