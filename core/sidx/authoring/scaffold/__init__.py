"""A new plugin's project, on any chain. What goes in it comes from the chain's blueprint."""
