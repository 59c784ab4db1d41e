"""`GPB2M.partial_fit`: learning from minibatches in bounded memory."""
