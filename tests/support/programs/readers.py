"""Three engines that read a Delta table. Each is imported only when it is used."""

import os
from importlib.resources import files


def storage_options(location):
    """What delta-rs and Polars need to reach a location."""
    if not location.startswith("s3"):
        return None
    names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION", "AWS_ENDPOINT_URL"]
    return {name: os.environ[name] for name in names} | {"AWS_ALLOW_HTTP": "true"}


def read_with_delta_rs(location, sql, version):
    import pyarrow
    from deltalake import DeltaTable, QueryBuilder

    table = DeltaTable(location, version=version, storage_options=storage_options(location))
    return pyarrow.table(QueryBuilder().register("t", table).execute(sql).read_all())


def read_with_polars(location, sql, version):
    import polars

    table = polars.scan_delta(location, version=version, storage_options=storage_options(location))
    return polars.SQLContext(t=table).execute(sql).collect().to_arrow()


def read_with_duckdb(location, sql, version):
    import duckdb

    def quote(text):
        return "'" + str(text).replace("'", "''") + "'"

    db = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    for name in ["httpfs", "delta"]:
        folder = files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}"
        db.execute(f"LOAD {quote(folder / f'{name}.duckdb_extension')}")
    db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    if options := storage_options(location):
        db.execute(f"""
            CREATE SECRET (
                TYPE s3, URL_STYLE 'path', USE_SSL false,
                KEY_ID {quote(options["AWS_ACCESS_KEY_ID"])},
                SECRET {quote(options["AWS_SECRET_ACCESS_KEY"])},
                REGION {quote(options["AWS_REGION"])},
                ENDPOINT {quote(options["AWS_ENDPOINT_URL"].removeprefix("http://"))}
            )""")
    at_version = "" if version is None else f", VERSION {version}"
    db.execute(f"ATTACH {quote(location)} AS t (TYPE delta{at_version})")
    return db.execute(sql).to_arrow_table()


READERS = {"delta-rs": read_with_delta_rs, "polars": read_with_polars, "duckdb": read_with_duckdb}


def read_table(location, engine="delta-rs", sql="select * from t", version=None):
    """Returns a pyarrow Table."""
    return READERS[engine](location, sql, version)
