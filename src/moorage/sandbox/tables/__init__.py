"""Server-side tables, with Kubernetes' columns."""

from collections.abc import Iterable

from moorage.model.objects import RawObject
from moorage.sandbox.catalog import Resource
from moorage.sandbox.tables.cells import Column
from moorage.sandbox.tables.columns import COLUMNS, PLAIN
from moorage.sandbox.tables.custom import custom_columns
from moorage.sandbox.tables.pods import summarised
from moorage.sandbox.wire import Request

PARTIAL = {"kind": "PartialObjectMetadata", "apiVersion": "meta.k8s.io/v1"}


def table(
    resource: Resource, raws: Iterable[RawObject], metadata: RawObject, request: Request, now: float
) -> RawObject:
    columns = COLUMNS.get(resource.kind, PLAIN) if resource.custom is None else custom_columns(resource.custom)
    if request.path.endswith("/scale"):
        columns = COLUMNS["Scale"]
    included = request.query.get("includeObject", "Metadata")
    rows = []
    for raw in raws:
        source = summarised(raw, now) if resource.kind == "Pod" else raw
        row: RawObject = {"cells": [column.cell(source, now) for column in columns]}
        if included != "None":
            row["object"] = raw if included == "Object" else PARTIAL | {"metadata": raw["metadata"]}
        rows.append(row)
    head = {"kind": "Table", "apiVersion": "meta.k8s.io/v1", "metadata": metadata}
    return head | {"columnDefinitions": list(map(_definition, columns)), "rows": rows}


def _definition(column: Column) -> RawObject:
    form = "name" if column.name == "Name" else ""
    return {"name": column.name, "type": column.type, "format": form, "description": "", "priority": column.priority}
