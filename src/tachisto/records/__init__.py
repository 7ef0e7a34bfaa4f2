"""What runs and studies store, and how it is read back."""
