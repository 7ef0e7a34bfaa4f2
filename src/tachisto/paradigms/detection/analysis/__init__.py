"""Boxes in, scores out."""
