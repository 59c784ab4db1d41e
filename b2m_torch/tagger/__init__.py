"""Raw items and named tags → views → a model → names."""
