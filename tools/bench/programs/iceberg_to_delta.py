"""Copies the newest snapshot of an Iceberg table into a Delta table, so that one check serves both formats."""

import os
import sys

from deltalake import write_deltalake
from pyarrow.fs import FileSelector, S3FileSystem
from pyiceberg.table import StaticTable

location, target = sys.argv[1:]
endpoint = os.environ["AWS_ENDPOINT_URL"]
listed = S3FileSystem(endpoint_override=endpoint).get_file_info(FileSelector(f"{location.removeprefix('s3://')}/metadata"))
newest = max(file.path for file in listed if file.path.endswith(".metadata.json"))
table = StaticTable.from_metadata(f"s3://{newest}", {"s3.endpoint": endpoint, "s3.region": os.environ["AWS_REGION"]})
write_deltalake(target, table.scan().to_arrow_batch_reader())
# The engine's native threads can abort an orderly shutdown.
os._exit(0)
