"""`/docs` says what each call does, and what each of its fields and parameters means."""

from monitor.rig import faulty, hear

from offkey.monitor.config import Machine
from offkey.monitor.history import events
from offkey.monitor.web.app import make_app


def test_all_of_the_api_is_described(fleet):
    api = make_app(fleet).openapi()
    parts = {}
    for path, calls in api["paths"].items():
        for method, call in calls.items():
            parts[f"{method} {path}"] = call
            parts |= {f"{method} {path}: {each['name']}": each for each in call.get("parameters", [])}
    for name, schema in api["components"]["schemas"].items():
        parts |= {f"{name}.{field}": each for field, each in schema.get("properties", {}).items()}
    assert {"Event.began", "SoundChange.decibels", "get /api/events: kind"} < parts.keys()
    assert [name for name, part in parts.items() if not part.get("description")] == []


def test_errors_are_described_as_they_are_sent(fleet):
    api = make_app(fleet).openapi()
    assert "HTTPValidationError" not in api["components"]["schemas"]
    assert api["components"]["schemas"]["Problem"]["properties"]["detail"]["type"] == "string"


def test_an_explanation_has_the_fields_that_are_described(fleet, watch):
    hear(watch, faulty(3))
    explanation, schemas = events.get(fleet.database, 1).explanation, make_app(fleet).openapi()["components"]["schemas"]
    assert explanation.keys() == schemas["ExplainedSegment"]["properties"].keys()
    assert explanation["changes"][0].keys() == schemas["SoundChange"]["properties"].keys()


def test_each_key_of_a_machine_is_described(fleet):
    body = make_app(fleet).openapi()["paths"]["/api/machines"]["post"]["requestBody"]["content"]["application/json"]
    described = {key for key, each in body["schema"]["properties"].items() if each["description"]}
    assert described == Machine.model_fields.keys()
