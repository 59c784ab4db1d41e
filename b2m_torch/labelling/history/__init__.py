"""What each person did on the page. Any of it can be undone, and redone."""
