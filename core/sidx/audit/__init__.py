"""`status`, `validate` and `repair`."""
