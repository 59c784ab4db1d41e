"""A user's network as a model: trained under a linear layer each round, with a head on its features."""
