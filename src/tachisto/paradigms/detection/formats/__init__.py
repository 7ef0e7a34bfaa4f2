"""Reads files of true boxes and of detections."""
