"""Makes pictures. Needs no torch."""
