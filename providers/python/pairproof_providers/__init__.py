"""The providers that are written in Python. The `pairproof` binary carries this package."""
