"""What a table's columns are for, and the items, features and labels that they give."""
