"""The one way from items to tags: table → items → views → model → probabilities → decisions."""
