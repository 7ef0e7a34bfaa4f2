"""What a stored run can be used for."""
