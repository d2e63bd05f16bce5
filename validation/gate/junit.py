"""Evidence as JUnit XML, for CI servers."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from validation.gate.evidence import Evidence

_ILLEGAL_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit(evidence: Evidence) -> str:
    """As in the verdict, a skip is a failure here; `skipped` marks the tests that do not count."""
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="trivet")
    for case in evidence.cases:
        module = case.path.removesuffix(".py").replace("/", ".")
        name = case.id.partition("::")[2] or case.id
        test = SubElement(suite, "testcase", classname=module, name=name, file=case.path, time=f"{case.seconds:.3f}")
        if not case.passed:
            tag = "error" if case.outcome == "error" else "failure"
            SubElement(test, tag, type=case.outcome, message=case.headline).text = case.detail
        elif not case.counted:
            SubElement(test, "skipped", message=case.note)
    for fault in evidence.faults:
        test = SubElement(suite, "testcase", classname="trivet", name=fault.path or "suite")
        SubElement(test, "error", type="fault", message=fault.message.partition("\n")[0]).text = fault.message
    suite.set("tests", str(len(suite)))
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    suite.set("time", f"{sum(case.seconds for case in evidence.cases):.3f}")
    indent(root)
    return _ILLEGAL_IN_XML.sub("\ufffd", f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n')
