"""The stream of changes: what a client must add and take back, to hold exactly a table's rows."""
