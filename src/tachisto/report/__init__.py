"""Figures, the HTML report and the W&B mirror, all made from stored results."""
