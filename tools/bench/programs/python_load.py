"""Upserts a CSV file with deltalake's MERGE, again after each conflict, and prints how often that was."""

import json
import os
import sys

import pyarrow.csv
from deltalake import DeltaTable, WriterProperties
from deltalake.exceptions import CommitFailedError

MAX_RETRIES = 50

location, file, predicate = sys.argv[1:]
rows = pyarrow.csv.read_csv(file)
for retries in range(MAX_RETRIES + 1):
    try:
        properties = WriterProperties(compression="SNAPPY")
        merge = DeltaTable(location).merge(rows, predicate, "s", "t", writer_properties=properties)
        merge.when_matched_update_all().when_not_matched_insert_all().execute()
        break
    except CommitFailedError:
        if retries == MAX_RETRIES:
            raise
print(json.dumps({"retries": retries, "recomputes": retries}), flush=True)
# The engine's native threads can abort an orderly shutdown.
os._exit(0)
