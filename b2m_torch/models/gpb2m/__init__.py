"""GP-B²M as its paper has it: the factors, the inference and the solvers.

`model.py` joins these with `models/default/`, which has what the paper lacks, and with `models/streaming/`.
"""
