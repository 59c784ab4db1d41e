"""What a project can vouch for: its audit's figures, checks, and a promised precision."""
