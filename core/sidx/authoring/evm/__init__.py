"""What the author's tools know of logs, ABI files and recordings."""
