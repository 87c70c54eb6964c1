"""Transports: each file brings bytes to the pipeline from one kind of place."""
