"""What a warm process has imported before it starts. No part of b2m_torch belongs here."""

import gc
from importlib import import_module

LIBRARIES = [
    "fastapi",
    "filelock",
    "gpytorch",
    "jinja2",
    "openpyxl",
    "pandas",
    "pyarrow.parquet",
    "scipy.optimize",
    "scipy.stats",
    "sklearn.cluster",
    "sklearn.linear_model",
    "torch",
    "typer",
    "uvicorn",
]

gc.disable()
for name in LIBRARIES:
    import_module(name)
gc.freeze()  # or each process would copy their memory as it sweeps them
gc.enable()
