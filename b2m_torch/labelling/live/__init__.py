"""A project that stays open: people answer one item at a time, while another process learns."""
