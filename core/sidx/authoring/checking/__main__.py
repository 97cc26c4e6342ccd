"""The process in which `measure_coverage` decodes a plugin's fixtures."""

import sys

from sidx.authoring.checking.coverage import main

main(*sys.argv[1:])
