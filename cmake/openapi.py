"""Joins the features' descriptions of their routes into one OpenAPI file: openapi.py VERSION OUTPUT FILE.toml...

docs/development.md gives the format.
"""

import json
import re
import sys
import tomllib
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PRIMITIVES: dict[str, Json] = {
    **{name: {"type": name} for name in ["string", "integer", "number", "boolean", "object", "null"]},
    "time": {"type": "string", "format": "date-time"},
}
WARNINGS = {"warnings": "string[]?"}  # any reply may tell of fields that were ignored


def schema_of(kind: str | Json) -> Json:
    if isinstance(kind, dict):
        return {
            "type": "object",
            "properties": {name: schema_of(each) for name, each in kind.items()},
            "required": [name for name, each in kind.items() if not is_optional(each)],
        }
    kind = kind.removesuffix("?")
    if "|" in kind:
        return {"anyOf": [schema_of(each) for each in kind.split("|")]}
    if kind.endswith("[]"):
        return {"type": "array", "items": schema_of(kind.removesuffix("[]"))}
    if page := re.fullmatch(r"page\((.*)\)", kind):
        return schema_of({"items": f"{page[1]}[]", "next": "string|null"} | WARNINGS)
    if "," in kind:
        return {"type": "string", "enum": [word for word in kind.split(",") if word]}
    return PRIMITIVES.get(kind) or {"$ref": f"#/components/schemas/{kind}"}


def is_optional(kind: str | Json) -> bool:
    return isinstance(kind, str) and kind.endswith("?")


def content_of(kind: str | Json) -> Json:
    if kind == "nothing":
        return {}
    if isinstance(kind, str) and "/" in kind:
        return {media_type: {} for media_type in kind.split("|")}
    return {"application/json": {"schema": schema_of(kind)}}


def operation_of(method: str, pattern: str, route: Json, types: dict[str, Json]) -> Json:
    reply = route.get("reply", "Done")
    if isinstance(reply, dict):
        reply = WARNINGS | reply
    for name in types.keys() & str(reply).split("|"):
        if "warnings" not in resolve(name, types):
            types[name] |= WARNINGS
    query = route.get("query", {}) | ({"cursor": "integer?"} if str(reply).startswith("page(") else {})
    operation: Json = {
        "operationId": re.sub(r"\W+", "_", f"{method} {pattern}").lower(),
        "summary": route["summary"],
        "parameters": [
            {"name": name, "in": "path", "required": True, "schema": schema_of("string")}
            for name in re.findall(r":(\w+)", pattern)
        ]
        + [
            {"name": name, "in": "query", "required": not is_optional(kind), "schema": schema_of(kind)}
            for name, kind in query.items()
        ],
        "responses": {
            **{
                str(status): {"description": "It worked.", "content": content_of(reply)}
                for status in (route.get("status", 200), route.get("other_status"))
                if status
            },
            **{statuses: {"$ref": "#/components/responses/Error"} for statuses in ["4XX", "500", "503"]},
        },
    }
    if "body" in route:
        fields = resolve(route["body"], types) if isinstance(route["body"], str) else route["body"]
        is_required = route.get("takes_file", False) or not all(map(is_optional, fields.values()))
        operation["requestBody"] = {"required": is_required, "content": content_of(route["body"])}
        if route.get("takes_file"):
            operation["requestBody"]["content"] |= content_of("application/octet-stream")
    return operation


def resolve(name: str, types: dict[str, Json]) -> Json:
    """A type with `extends` has another's fields too."""
    fields = dict(types[name])
    return resolve(fields.pop("extends"), types) | fields if "extends" in fields else fields


def main(version: str, output: Path, files: list[Path]) -> None:
    paths: dict[str, Json] = {}
    types: dict[str, Json] = {}
    features = {file: tomllib.loads(file.read_text()) for file in files}
    for file, routes in features.items():
        for name, fields in routes.pop("types", {}).items():
            if types.setdefault(name, fields) is not fields:
                sys.exit(f"{file}: the type {name} is defined twice")
    for file, routes in features.items():
        for name, route in routes.items():
            method, pattern = name.split()
            path = ("" if route.get("is_unversioned") else "/api/v1") + re.sub(r":(\w+)", r"{\1}", pattern)
            operation = {"tags": [file.parent.name], **operation_of(method, pattern, route, types)}
            if paths.setdefault(path, {}).setdefault(method.lower(), operation) is not operation:
                sys.exit(f"{file}: {name} is described twice")
    document = {
        "openapi": "3.1.0",
        "info": {"title": "Gatehouse", "version": version, "description": "Later versions may add fields to replies."},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {"Error": {"description": "It was refused, or failed.", "content": content_of("Error")}},
            "schemas": {name: schema_of(resolve(name, types)) for name in sorted(types)},
        },
    }
    text = json.dumps(document, separators=(",", ":"))
    if unknown := set(re.findall(r'#/components/schemas/(.*?)"', text)) - types.keys():
        sys.exit(f"No api.toml defines {', '.join(sorted(unknown))}")
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(text)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), [Path(name) for name in sys.argv[3:]])
