"""Responses and choices in, fits out."""
