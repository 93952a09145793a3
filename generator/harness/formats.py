"""A report as JSON and as JUnit XML."""

from __future__ import annotations

import json
import re
from xml.etree import ElementTree

from .results import Report

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def as_json(report: Report) -> str:
    results = []
    for result in report.results:
        choice, backend = result.task
        entry = {
            "spec": choice.spec,
            "type": choice.form.dtype.name,
            "options": choice.settings,
            "backend": backend,
            "status": result.status,
            "cases": result.cases,
            "seconds": round(result.seconds, 3),
        }
        if result.status != "passed" or result.message:
            entry["message"] = result.message
        if result.status == "failed":
            entry |= {
                "case": result.case and str(result.case),
                "call": result.call,
                "inputs": result.inputs,
                "replay": report.replay(result),
            }
        results.append(entry)
    header = {
        "version": 1,
        "passed": not report.failures,
        "backends": report.backends,
        "missing": report.missing,
    }
    return json.dumps(header | {"results": results}, indent=2) + "\n"


def as_junit(report: Report) -> str:
    """A suite for each backend, and a test for each form."""
    root = ElementTree.Element("testsuites", name="acl-gen check")
    for backend in dict.fromkeys(result.task.backend for result in report.results):
        results = [result for result in report.results if result.task.backend == backend]
        statuses = [result.status for result in results]
        suite = ElementTree.SubElement(
            root,
            "testsuite",
            name=backend,
            tests=str(len(results)),
            failures=str(statuses.count("failed")),
            skipped=str(statuses.count("skipped")),
            errors="0",
            time=f"{sum(result.seconds for result in results):.3f}",
        )
        for result in results:
            test = ElementTree.SubElement(
                suite,
                "testcase",
                classname=backend,
                name=str(result.task.choice),
                time=f"{result.seconds:.3f}",
            )
            if result.status == "failed":
                failure = ElementTree.SubElement(test, "failure", message=result.message.partition("\n")[0])
                failure.text = report.explain(result)
            elif result.status == "skipped":
                ElementTree.SubElement(test, "skipped", message=result.message)
    ElementTree.indent(root)
    return _NOT_XML.sub("?", ElementTree.tostring(root, "unicode")) + "\n"
