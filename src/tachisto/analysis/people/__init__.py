"""People and observers on the same trials, through the same fits."""
