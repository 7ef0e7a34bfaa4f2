"""The report's sections for the number studies."""
