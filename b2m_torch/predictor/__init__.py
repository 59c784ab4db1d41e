"""The one way from evidence to probabilities. `predictor.py` is its front."""
