"""Readers, writers, and the stored formats with their migrations."""
