"""Decodes many recordings on a Dask cluster and merges them into one stored profile."""
from .runner import Outcome, run

__all__ = ["Outcome", "run"]
