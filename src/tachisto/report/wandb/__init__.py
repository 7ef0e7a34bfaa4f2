"""Mirrors runs and studies to W&B."""
