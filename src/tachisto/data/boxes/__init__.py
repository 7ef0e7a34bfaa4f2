"""Images with boxes: the readers of each format, and the data sources."""
