"""Compacts a table with deltalake, importing nothing else, so that its start-up is as short as it can be."""

import os
import sys

from deltalake import DeltaTable, WriterProperties

location, target_bytes = sys.argv[1:]
properties = WriterProperties(compression="SNAPPY")
DeltaTable(location).optimize.compact(target_size=int(target_bytes), writer_properties=properties)
# The engine's native threads can abort an orderly shutdown.
os._exit(0)
