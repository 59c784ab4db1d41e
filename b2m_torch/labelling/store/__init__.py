"""A project's file, and what stands of its tags, answers and items."""
