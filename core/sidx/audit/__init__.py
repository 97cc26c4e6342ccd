"""Running sidx: status, audit, repair and live decoding."""
