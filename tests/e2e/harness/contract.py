"""Holds every API call that a test makes against the OpenAPI file of the build."""

import functools
import json
import re
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import jsonschema_rs

BUILT = Path(__file__).parents[3] / "build/check/openapi/openapi.json"
breaches = set()


def closed(schema):
    """The file lets replies gain fields later. Today's must all be in it."""
    if isinstance(schema, list):
        return [closed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    extra = {"additionalProperties": False} if schema.get("type") == "object" and "properties" in schema else {}
    return {key: closed(value) for key, value in schema.items()} | extra


@functools.cache
def document():
    return closed(json.loads(BUILT.read_text()))


@functools.cache
def validator(schema):
    return jsonschema_rs.Draft202012Validator(json.loads(schema) | {"components": document()["components"]})


def operation_of(method, path):
    for pattern in sorted(document()["paths"], key=lambda each: each.count("{")):
        operation = document()["paths"][pattern].get(method.lower())
        if operation and re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", pattern), path):
            return f"{method} {pattern}", operation
    return None, None


def fields_of(operation):
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
    body = document()["components"]["schemas"].get(body.get("$ref", "").split("/")[-1], body)
    return {each["name"] for each in operation["parameters"]} | set(body.get("properties", []))


def faults_of(operation, reply, body):
    described = operation["responses"].get(str(reply.status_code))
    if reply.status_code == 500:
        yield "the portal had a fault"
    if not reply.ok:
        described = document()["components"]["responses"]["Error"]
    elif not described:
        yield f"the status {reply.status_code} is not described"
        return
    else:
        sent = set(parse_qs(urlsplit(reply.url).query)) | set(body if isinstance(body, dict) else [])
        ignored = set(re.findall(r'"(\w+)\\?" was ignored', reply.headers.get("gatehouse-warning", "") + reply.text))
        yield from (f"the input {name} is not described" for name in sent - ignored - fields_of(operation))
        yield from (f"the input {name} is described, and ignored" for name in ignored & fields_of(operation))
    content = described["content"].get(reply.headers.get("content-type", "").split(";")[0])
    if not described["content"]:
        if reply.content:
            yield "a reply that should be empty is not"
    elif content is None:
        yield f"a reply of the type {reply.headers.get('content-type')} is not described"
    elif "schema" in content:
        for error in validator(json.dumps(content["schema"])).iter_errors(reply.json()):
            place = "/".join(step for step in error.instance_path if isinstance(step, str))
            yield f"/{place}: {error.message[:300]}"


def check(reply, body):
    route, operation = operation_of(reply.request.method, urlsplit(reply.url).path)
    if operation:
        breaches.update(f"{route}: {fault}" for fault in faults_of(operation, reply, body))
