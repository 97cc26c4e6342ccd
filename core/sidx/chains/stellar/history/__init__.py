"""History archives, and the snapshots of state that are loaded from them."""
