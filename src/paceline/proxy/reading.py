"""Gathers usage, finish reasons and tool calls from the events of one reply."""

import time

from msgspec.structs import asdict, replace

from paceline.facts.calls import Call
from paceline.proxy.events import Block, Candidate, Choice, Event, Message, filled
from paceline.sources.traffic.usage import Usage, record_usage

MAX_NAME_CHARS = 200
ERROR_IN_REPLY = "error in a 200 reply"
_CLOSING = {"message_stop", "response.completed", "response.incomplete", "response.failed"}


class Reading:
    """Usage in a stream is a running total, so a later value replaces an earlier one."""

    def __init__(self, call: Call, choices_per_prompt: int = 1) -> None:
        self.call = call
        self.events = 0
        self.closed = False
        """Whether the event has come on which SDKs stop reading."""
        self.first_token_ns = 0
        """On the performance counter."""
        self._per_prompt = choices_per_prompt
        self._usage: Usage | None = None
        self._usage_by_choice: dict[int, Usage] = {}
        self._timed_by_choice: dict[int, Usage] = {}
        self._reasons: dict[int, str | None] = {}
        self._last_finished = 0
        self._summed = False
        self._tool_ids: dict[tuple[int, int], str | None] = {}

    @property
    def answered(self) -> bool:
        """Whether every choice has finished."""
        return len(self._reasons) >= self._per_prompt and all(self._reasons.values())

    @property
    def whole(self) -> bool:
        """Whether a stream that stopped here would have said all that matters."""
        return self.closed or self.answered or self._summed

    @property
    def under_way(self) -> bool:
        """Whether the first choice has begun to speak, and no usage or end has come."""
        begun = self.first_token_ns and self._reasons.get(0, "") is None
        return bool(begun and not (self._usage or self._usage_by_choice or self._timed_by_choice))

    def fail(self) -> None:
        self.call.error, self.closed = ERROR_IN_REPLY, True

    def take(self, event: Event) -> bool:
        """Says whether the event carries usage and nothing else."""
        self.events += 1
        if event.model:
            self.call.model = event.model
        if event.service_tier:
            self.call.service_tier = event.service_tier
        if (event.error and filled(event.error)) or event.type == "error" or event.status == "failed":
            self.fail()
        if event.choices is not None:
            return self._openai(event, event.choices)
        if event.candidates or event.usage_metadata:
            self._gemini(event)
        elif event.done is not None or event.prompt_eval_count is not None:
            self._ollama(event)
        else:
            self._typed(event)
        return event.usage is not None and not (event.type or self.closed)

    def complete(self, whole: bool) -> None:
        """Put what was gathered into the call."""
        call = self.call
        by_choice = self._usage_by_choice or self._timed_by_choice
        if usage := self._usage or (self._added(by_choice) if by_choice else None):
            record_usage(call, usage)
            call.service_tier, call.speed = usage.service_tier or call.service_tier, _name(usage.speed)
            if not whole:
                call.partial_usage = True
        if self._reasons:
            if not call.partial_usage:
                call.choices = len(self._reasons)
            reasons = [reason[:MAX_NAME_CHARS].replace(",", ";") for reason in self._reasons.values() if reason]
            call.finish_reason = ",".join(sorted(reasons)) or None
        call.model, call.service_tier = _name(call.model), _name(call.service_tier)

    def _spoke(self) -> None:
        self.first_token_ns = self.first_token_ns or time.perf_counter_ns()

    def _openai(self, event: Event, choices: list[Choice]) -> bool:
        bare = event.usage is not None and all(map(self._is_bare, choices))
        index = self._last_finished
        for place, choice in enumerate(() if bare else choices):
            index = place if choice.index is None else choice.index
            if not self.first_token_ns and choice.says_something():
                self._spoke()
            if choice.error and filled(choice.error):  # OpenRouter
                self.fail()
            if choice.finish_reason:
                self._reasons[index], self._last_finished = choice.finish_reason, index
            elif index not in self._reasons:
                self._reasons[index] = None
            if (message := choice.delta or choice.message) and (message.tool_calls or message.function_call):
                self._tools(index, message, whole=choice.delta is None)
        timings, self._summed = event.timings, bare and not choices
        if event.usage is not None:
            # A lone choice's usage is its own (vLLM, SGLang, TGI), as is llama.cpp's usage-only chunk.
            if len(choices) > 1 or (bare and timings is None):
                self._usage = event.usage
                if timings is not None:
                    self.call.partial_usage = True
            else:
                self._usage, self._usage_by_choice[index] = None, event.usage
        elif timings and timings.prompt_n is not None:
            prompt = timings.cache_n + timings.prompt_n
            self._timed_by_choice[index] = Usage(prompt, timings.predicted_n, cached_tokens=timings.cache_n)
        return bare and not self.closed

    def _is_bare(self, choice: Choice) -> bool:
        if choice.finish_reason or choice.says_something() or filled(choice.logprobs):
            return False
        return self.answered or not (choice.delta and filled(choice.delta.role))

    def _tools(self, choice: int, message: Message, whole: bool) -> None:
        if filled(message.function_call):
            self.call.function_calls = 1
        for place, tool in enumerate(message.tool_calls or ()):
            slot = (choice, place if tool.index is None else tool.index)
            # Some servers give every call index 0, and tell them apart by id.
            if whole or slot not in self._tool_ids or (tool.id and self._tool_ids[slot] not in (None, tool.id)):
                self.call.tool_calls += 1
            self._tool_ids[slot] = tool.id or self._tool_ids.get(slot)

    def _added(self, by_choice: dict[int, Usage]) -> Usage:
        """Each prompt once, and every choice's completion."""
        if len(by_choice) == 1:
            return next(iter(by_choice.values()))
        parts = {index: Call(api=self.call.api) for index in sorted(by_choice)}
        for index, part in parts.items():
            record_usage(part, by_choice[index])
        prompts = {index // self._per_prompt: part for index, part in parts.items()}.values()
        return Usage(
            input_tokens=_sum([part.input_tokens for part in prompts]),
            cache_read_input_tokens=_sum([part.cache_read_tokens for part in prompts]),
            cache_creation_input_tokens=_sum([part.cache_write_tokens for part in prompts]),
            output_tokens=_sum([part.output_tokens for part in parts.values()]),
            reasoning_tokens=_sum([part.reasoning_tokens for part in parts.values()]),
        )

    def _typed(self, event: Event) -> None:
        """Anthropic's messages, OpenAI's responses, and embeddings."""
        kind, delta = event.type or "", event.delta
        if kind in _CLOSING:
            self.closed = True
            if isinstance(event.response, Event):
                self.take(event.response)
            if kind == "response.failed":
                self.fail()
        if isinstance(event.message, Message):
            self.call.model = event.message.model or self.call.model
            self._update(event.message.usage)
        if isinstance(delta, Message):
            event.stop_reason = delta.stop_reason
        if not self.first_token_ns and delta and (isinstance(delta, str) or delta.says_something()):
            self._spoke()
        self._update(event.usage)
        if event.content_block:
            self._blocks([event.content_block])
        elif isinstance(blocks := event.output or event.content, list):
            self._blocks(blocks)
        cause = event.incomplete_details.reason if event.incomplete_details else None
        if reason := event.stop_reason or cause or (None if kind else event.status):
            self._reasons[0] = reason

    def _update(self, usage: Usage | None) -> None:
        if usage and self._usage:
            self._usage = replace(self._usage, **{name: v for name, v in asdict(usage).items() if v is not None})
        elif usage:
            self._usage = usage

    def _blocks(self, blocks: list[Block]) -> None:
        for kind in filter(None, (block.type for block in blocks)):
            if kind == "web_search_call":
                self.call.web_searches = max(self.call.web_searches, 0) + 1
            elif kind == "tool_use" or kind.endswith("_call"):
                self.call.tool_calls += 1

    def _gemini(self, event: Event) -> None:
        self.call.model = event.model_version or self.call.model
        if event.usage_metadata and ((usage := event.usage_metadata.as_usage()) != Usage() or not self._usage):
            self._usage = usage
        for candidate in event.candidates or ():
            self._candidate(candidate)

    def _candidate(self, candidate: Candidate) -> None:
        self._reasons[candidate.index] = candidate.finish_reason or self._reasons.get(candidate.index)
        for part in candidate.content.parts if candidate.content else ():
            self.call.tool_calls += filled(part.function_call)
            if not self.first_token_ns and any(map(filled, (part.text, part.function_call, part.inline_data))):
                self._spoke()

    def _ollama(self, event: Event) -> None:
        message = event.message if isinstance(event.message, Message) else Message()
        if not self.first_token_ns and (event.response or filled(event.thinking) or message.says_something()):
            self._spoke()
        self.call.tool_calls += len(message.tool_calls or ())
        if event.done is not False:
            self.closed = True
            self._usage = Usage(event.prompt_eval_count or 0, event.eval_count)  # zeros are left out
            self._reasons[0] = event.done_reason


def _sum(counts: list[int]) -> int | None:
    return sum(count for count in counts if count >= 0) if max(counts) >= 0 else None


def _name(text: str | None) -> str | None:
    return text[:MAX_NAME_CHARS] if text else None
