"""Coding agents' histories, and ready-made records of the same work.

Each format's module has `recognises` and a `Reader`.
"""

from paceline.sources.formats import Format

FORMATS: tuple[Format, ...] = (
    Format("claude-code", f"{__name__}.claude_code", (".jsonl",)),
    Format("codex", f"{__name__}.codex", (".jsonl",)),
    Format("gemini-cli", f"{__name__}.gemini_cli", (".jsonl", ".json")),
    Format("opencode", f"{__name__}.opencode", (".db",)),
    Format("opencode-files", f"{__name__}.opencode_files", (".json",)),
    Format("cline", f"{__name__}.cline", (".messages.json",)),
    Format("cline-task", f"{__name__}.cline_task", ("ui_messages.json",)),
    Format("agentpace", f"{__name__}.agentpace", (".jsonl",)),
    Format("paceline-export", f"{__name__}.exported", (".jsonl", ".csv", ".tsv", ".parquet")),
)
