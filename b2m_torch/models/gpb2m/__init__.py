"""GP-B²M as its paper has it. What the paper lacks is in `default`."""
