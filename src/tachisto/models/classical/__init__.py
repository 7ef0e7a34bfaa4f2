"""Descriptors that have no trained weights."""
