"""From raw rows to a kernel between them."""
