"""Opens a native Iceberg table with PyIceberg."""

import os

from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.table import StaticTable

S3 = {"s3.endpoint": os.environ.get("AWS_ENDPOINT_URL", ""), "s3.region": os.environ.get("AWS_REGION", "")}


class CopyIO(PyArrowFileIO):
    """Finds in a local copy the files that metadata names by their URLs in a store."""

    def parse_location(self, location, properties=None):
        return "file", "", location.replace(self.properties["from"], self.properties["to"]).removeprefix("file://")


def open_catalog(uri):
    return RestCatalog("test", uri=uri, **S3)


def open_table(table):
    """`table` is as a config has it."""
    if "catalog" in table:
        return open_catalog(table["catalog"]["uri"]).load_table(table["name"])
    location = table["location"]
    if "copiedFrom" in table:
        copy = {"py-io-impl": "native.CopyIO", "from": table["copiedFrom"], "to": location}
        return StaticTable.from_metadata(f"file://{location}", copy)
    return StaticTable.from_metadata(location if "://" in location else f"file://{location}", S3)


def query(table, sql="select * from t", where="true"):
    """DuckDB's answer over the rows that PyIceberg reads."""
    import duckdb

    db = duckdb.connect()
    db.register("t", open_table(table).scan(where).to_arrow())
    return db.execute(sql).to_arrow_table().to_pylist()


def files_read(table, where="true"):
    return len(list(open_table(table).scan(where).plan_files()))
