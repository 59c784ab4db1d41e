"""A project's tagger, and what it picks, suggests and doubts. All that needs torch is here."""
