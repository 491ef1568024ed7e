"""Makes and checks the tables of the loads benchmark."""

import json
import os
import sys

import pyarrow as pa
import pyarrow.csv
from deltalake import DeltaTable, QueryBuilder, write_deltalake


def make(location, file, partition_by):
    write_deltalake(location, pyarrow.csv.read_csv(file), partition_by=partition_by or None)


def totals(location):
    query = "select count(*) as rows, sum(id) as ids, sum(version) as versions from t"
    return pa.table(QueryBuilder().register("t", DeltaTable(location)).execute(query).read_all()).to_pylist()[0]


action, arguments = sys.argv[1:]
print(json.dumps({"make": make, "totals": totals}[action](*json.loads(arguments))), flush=True)
os._exit(0)
