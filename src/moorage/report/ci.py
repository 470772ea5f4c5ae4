"""Findings for CI systems: SARIF 2.1.0 and JUnit XML."""

from importlib.metadata import version
from pathlib import PurePath
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from msgspec import json

from moorage.answers.result import Finding, Result
from moorage.model.objects import RawObject
from moorage.report.text import inert


def _all(result: Result) -> list[Finding]:
    doubts = (Finding(rule="cannot-tell", level="warning", subject=d.subject, message=d.message) for d in result.doubts)
    return [*result.findings, *doubts]


def _words(finding: Finding) -> str:
    return "\n".join(map(inert, [finding.message, *finding.details, *([f"fix: {finding.fix}"] if finding.fix else [])]))


def _sarif_result(finding: Finding, fails: bool) -> RawObject:
    location: RawObject = {"logicalLocations": [{"fullyQualifiedName": finding.subject}]}
    if finding.file and finding.file != "<stdin>":
        path = PurePath(finding.file)
        uri = path.as_uri() if path.is_absolute() else quote(path.as_posix())
        location["physicalLocation"] = {"artifactLocation": {"uri": uri}, "region": {"startLine": finding.line or 1}}
    # In SARIF's plain text, brackets would start a link.
    text = f"{inert(finding.subject)}: {_words(finding)}".replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
    return {
        "ruleId": finding.rule,
        "level": "error" if fails else "note" if finding.known else finding.level,
        "message": {"text": text},
        "locations": [location],
        "baselineState": "unchanged" if finding.known else "new",
        "partialFingerprints": {"moorage/v1": finding.fingerprint},
    }


def sarif(result: Result) -> str:
    findings, failing = _all(result), set(map(id, result.failures()))
    rules = [{"id": rule} for rule in sorted({finding.rule for finding in findings})]
    run = {
        "tool": {"driver": {"name": "moorage", "version": version("moorage"), "rules": rules}},
        "results": [_sarif_result(finding, id(finding) in failing) for finding in findings],
    }
    document = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return json.format(json.encode(document)).decode() + "\n"


def junit(result: Result) -> str:
    findings, failing = _all(result), set(map(id, result.failures()))
    name, root = f"moorage {type(result).__name__.lower()}", Element("testsuites")
    suite = SubElement(root, "testsuite", name=name, tests=str(len(findings) or 1), failures=str(len(failing)))
    suite.set("skipped", str(len(findings) - len(failing)))
    for finding in findings:
        case = SubElement(suite, "testcase", classname=finding.rule, name=inert(finding.subject))
        if finding.file:
            case.attrib |= {"file": inert(finding.file), "line": str(finding.line or 1)}
        outcome = SubElement(case, "failure" if id(finding) in failing else "skipped", message=inert(finding.message))
        outcome.text = _words(finding)
    if not findings:
        SubElement(suite, "testcase", classname="moorage", name="no findings")
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'
