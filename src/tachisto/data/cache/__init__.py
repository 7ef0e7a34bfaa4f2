"""Keeps decoded images and frozen features on disk."""
