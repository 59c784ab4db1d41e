"""Batches as files for people to fill in, and the answers that come back."""
