"""Rows, labels, pools and loaders, checked and held in memory."""
