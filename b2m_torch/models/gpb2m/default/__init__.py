"""What the default learner adds to the paper's model."""
