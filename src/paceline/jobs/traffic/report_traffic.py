"""The traffic sections of a report."""

from collections.abc import Callable, Sequence

from paceline.facts.calls import given_rule
from paceline.files import StrPath
from paceline.jobs.pricing import load_price_list, price_requests
from paceline.jobs.report_options import ReportOptions
from paceline.metrics.traffic.judging import Traffic, judged
from paceline.metrics.traffic.traffic_report import GROUP_KEYS, TrafficReport, requests_of, traffic_report
from paceline.problems import Refused, Skipped
from paceline.sources.parallel import while_workers_read
from paceline.sources.registry import Found
from paceline.sources.traffic import JOURNAL
from paceline.sources.traffic.gather import read_recordings
from paceline.tables import REQUEST_COLUMNS


def report_traffic(
    found: Found, options: ReportOptions, skipped: Skipped, observe: Callable[[Traffic], None] | None = None
) -> list[TrafficReport]:
    if unknown := [key for key in options.by if key not in GROUP_KEYS]:
        raise Refused(f"--by {unknown[0]} does not apply to traffic; use {' or '.join(GROUP_KEYS)}")
    rule = given_rule(options.dedupe, options.repeats)
    with while_workers_read(load_price_list):
        recordings = read_recordings(found, skipped)
    if rule and (rule.repeats or rule.dedupe == "content"):
        for recording in recordings:
            if recording.format != JOURNAL.name:
                flag = "--repeats" if rule.repeats else "--dedupe content"
                raise Refused(f"{recording.name}: {flag} needs the requests' hashes, which NeMo's files lack")
    reports = []
    for recording in recordings:
        reports.append(reported(traffic := judged(recording, rule), options.by, options.prices))
        if observe:
            observe(traffic)
    return reports


def reported(traffic: Traffic, by: Sequence[str] = (), prices: StrPath | None = None) -> TrafficReport:
    calls = traffic.calls.only(REQUEST_COLUMNS)
    good = calls.labels("error").among(None)
    priced = price_requests(calls if good.all() else calls.take(good), prices)
    requests = requests_of(traffic)  # only now, since pricing needs the most memory
    by = by or (["benchmark"] if "benchmark" in requests.columns else [])
    if not by and len({*requests.labels("model").names} - {None}) > 1:
        by = ["model"]
    return traffic_report(traffic, requests, priced, by)
