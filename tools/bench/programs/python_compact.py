"""Compacts a table with deltalake, importing nothing else, so that its start-up is as short as it can be."""

import os
import sys

from deltalake import DeltaTable

DeltaTable(sys.argv[1]).optimize.compact()
# The engine's native threads can abort an orderly shutdown.
os._exit(0)
