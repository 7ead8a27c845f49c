"""The report as JUnit XML, for CI."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from durable_labs.model.result import Result
from durable_labs.report.text import finding_lines
from durable_labs.text import printable


def to_junit(result: Result) -> str:
    root = Element("testsuites")
    for lab in result.labs:
        suite = SubElement(root, "testsuite", name=f"{lab.id} {lab.title}")
        for check in lab.checks:
            case = SubElement(suite, "testcase", classname=f"lab{lab.id}", name=check.name)
            if check.finding:
                tag = "error" if check.status == "error" else "failure"
                problem = SubElement(case, tag, type=printable(check.finding.code))
                problem.set("message", printable(check.finding.message.partition("\n")[0]))
                problem.text = "\n".join(finding_lines(check.finding))
            elif lab.status == "not_started":
                SubElement(case, "failure", message="not started")
            elif check.status == "blocked":
                SubElement(case, "skipped", message="blocked by an earlier failure")
            if check.output:
                SubElement(case, "system-out").text = printable(check.output)
        counted = {"tests": "testcase", "failures": "*/failure", "errors": "*/error"}
        for name, path in (counted | {"skipped": "*/skipped"}).items():
            suite.set(name, str(len(suite.findall(path))))
    indent(root)
    return tostring(root, encoding="unicode", xml_declaration=True) + "\n"
