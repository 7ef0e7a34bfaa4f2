"""Scores detections against true boxes."""
