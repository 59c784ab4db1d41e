"""A person in haste, a witness of what was on the screen, and a judge of what the page then stored."""
