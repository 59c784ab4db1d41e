"""The formats that we store, with their versions and migrations."""
