"""Query results, streamed with exact values: as Arrow, pandas and typed rows, or written in a format."""
