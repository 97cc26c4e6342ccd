"""ClickHouse expressions and statements as trees. Text is rendered last, by `render`."""
