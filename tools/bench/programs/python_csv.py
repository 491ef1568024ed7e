"""Streams a CSV file into a new Delta table, with the types that Polars or DuckDB infers."""

import os
import sys

from deltalake import write_deltalake

engine, location, file = sys.argv[1:]
if engine == "polars":
    import polars

    polars.scan_csv(file, try_parse_dates=True).sink_delta(location)
else:
    import duckdb

    duckdb.execute("set TimeZone = 'UTC'")
    write_deltalake(location, duckdb.read_csv(file).to_arrow_reader(122_880))
# The engine's native threads can abort an orderly shutdown.
os._exit(0)
