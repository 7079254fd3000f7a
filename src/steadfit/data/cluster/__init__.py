"""Dask collections, and files with `scheduler=`, whose rows stay on the workers."""
