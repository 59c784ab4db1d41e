"""What is in a collection: its themes, the tags' shares, drift, and the report. It knows nothing of projects."""
