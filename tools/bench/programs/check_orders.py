"""Reads a table of orders with DuckDB, and counts its ids and the rows whose values do not follow from their id."""

import json
import os
import sys
from importlib.resources import files

import duckdb

db = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
for name in ["httpfs", "delta"]:
    folder = files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}"
    db.load_extension(str(folder / f"{name}.duckdb_extension"))
db.execute("set enable_progress_bar = false")
db.execute(f"""
    create secret (
        type s3, url_style 'path', use_ssl false,
        key_id '{os.environ["AWS_ACCESS_KEY_ID"]}',
        secret '{os.environ["AWS_SECRET_ACCESS_KEY"]}',
        region '{os.environ["AWS_REGION"]}',
        endpoint '{os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")}'
    )""")
query = """
    select count(*), count(distinct id), min(id), max(id), count(*) filter ((
        shop = id % 10
        and version = 0
        and epoch_us(ts) = epoch_us(timestamp '2026-03-01') + 7000 * id
        and amount = (10000 + id % 89999) / 100
        and note = printf('Order %08x, packed and sent by the usual way', id * 2654435761 % 4294967296)
    ) is not true)
    from delta_scan(?)"""
counts = db.execute(query, sys.argv[1:]).fetchone()
print(json.dumps(dict(zip(["rows", "ids", "first", "last", "wrongRows"], counts))))
