"""Reads users' images, folders and tables."""
