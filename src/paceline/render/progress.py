"""A running proxy's counts as one line."""

from paceline.facts.calls import Progress
from paceline.render.terminal import counted, duration, figure


def progress_line(progress: Progress, open_calls: int, expected: int | None, samples_per_s: float | None) -> str:
    """What matters most comes first, since a narrow terminal cuts the end."""
    done = progress.samples
    parts = [
        progress.incomplete and "INCOMPLETE",
        f"{done:,} of {expected:,} ({done * 100 // expected}%)" if expected else counted(done, "sample"),
        expected and done < expected and samples_per_s and f"{duration((expected - done) / samples_per_s)} left",
        samples_per_s and f"{figure(samples_per_s)}/s",
        progress.retries and counted(progress.retries, "retry", "retries"),
        progress.failures and f"{progress.failures:,} failed",
        f"{open_calls:,} open",
        f"{progress.prompt_tokens:,} tokens in",
        f"{progress.completion_tokens:,} out",
    ]
    return ", ".join(part for part in parts if isinstance(part, str))
