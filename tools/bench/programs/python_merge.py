"""Upserts each batch of an Arrow file with deltalake's MERGE."""

import os
import sys

import pyarrow as pa
from deltalake import DeltaTable, WriterProperties

location, batch_file = sys.argv[1:]
table = DeltaTable(location)
batches = pa.ipc.open_file(batch_file)
for index in range(batches.num_record_batches):
    merge = table.merge(
        pa.table(batches.get_batch(index)),
        "s.id = t.id",
        source_alias="s",
        target_alias="t",
        writer_properties=WriterProperties(compression="SNAPPY"),
    )
    merge.when_matched_update_all("s.version >= t.version").when_not_matched_insert_all().execute()
# The engine's native threads can abort an orderly shutdown.
os._exit(0)
