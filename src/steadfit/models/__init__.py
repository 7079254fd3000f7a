"""Fitted models: what users hold, predict with and save."""
