"""A result as a job's log on GitLab, which shows the JUnit file beside it as the test report."""

from durable_labs.export.feedback import log_report, save_reports
from durable_labs.model.result import Result


def publish(result: Result, notice: str) -> int:
    log_report(result, notice)
    save_reports(result)
    return result.exit_code
