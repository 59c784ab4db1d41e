"""A Dask cluster that the user has named."""

from typing import Any

from b2m_torch.errors import InputError, note

CONNECT_SECONDS = 10


def client_of(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A cluster needs Dask. In the clone, run pip install ".[dask]".') from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    if not client.nthreads():
        note(f"The scheduler has no workers yet. Start some with: dask worker {address} --nthreads 1")
    return client
