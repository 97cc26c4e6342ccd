"""Text for people: spelling hints, redaction and safe printing."""
