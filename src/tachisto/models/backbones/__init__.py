"""Any torch network, cut and frozen."""
