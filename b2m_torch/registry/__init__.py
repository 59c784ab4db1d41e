"""Models and strategies from their names, from a user's objects and from files."""
