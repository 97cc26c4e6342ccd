"""ClickHouse expressions as trees. Text is rendered last, by `render`."""
