"""Seeded stories of a team at work on a made-up collection, and a judge who holds every claim against the truth."""
