"""SCVal patterns: pictures of values, and the SQL that checks and takes apart bytes of that shape."""
