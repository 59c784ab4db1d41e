"""What `GPB2M.partial_fit` keeps between minibatches, in bounded memory. Start with `stream.py`."""
