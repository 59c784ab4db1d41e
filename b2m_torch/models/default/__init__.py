"""What the default `GPB2M` adds to the paper's model in `models/gpb2m/`. Start with `label_head.py`."""
