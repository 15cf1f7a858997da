"""Token usage as the providers spell it, and its one conversion to paceline's convention."""

from msgspec import Struct

from paceline.facts.calls import Call, Count


class Details(Struct, gc=False):
    """Any of the objects nested in `usage`."""

    cached_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    reasoning_tokens: Count | None = None
    thinking_tokens: Count | None = None
    ephemeral_1h_input_tokens: Count | None = None
    web_search_requests: Count | None = None


class Usage(Struct, gc=False):
    """OpenAI's two spellings, Anthropic's, and the top-level extras of SGLang and others."""

    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    total_tokens: Count | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cached_tokens: Count | None = None
    reasoning_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    prompt_tokens_details: Details | None = None
    completion_tokens_details: Details | None = None
    input_tokens_details: Details | None = None
    output_tokens_details: Details | None = None
    cache_creation: Details | None = None
    server_tool_use: Details | None = None
    service_tier: str | None = None
    speed: str | None = None


class GeminiUsage(Struct, gc=False, rename="camel"):
    prompt_token_count: Count | None = None
    tool_use_prompt_token_count: Count = 0
    cached_content_token_count: Count | None = None
    candidates_token_count: Count | None = None
    thoughts_token_count: Count | None = None
    total_token_count: Count | None = None

    def as_usage(self) -> Usage:
        prompt = self.prompt_token_count
        if prompt is not None:
            prompt += self.tool_use_prompt_token_count
        made = [count for count in (self.candidates_token_count, self.thoughts_token_count) if count is not None]
        # Zeros are left out, so only the total can show that nothing was generated.
        known = made or (prompt is not None and prompt == self.total_token_count)
        return Usage(
            prompt,
            sum(made) if known else None,
            self.total_token_count,
            cached_tokens=self.cached_content_token_count,
            reasoning_tokens=self.thoughts_token_count,
        )


_NO_DETAILS = Details()


def record_usage(call: Call, usage: Usage) -> None:
    read = usage.prompt_tokens_details or usage.input_tokens_details or _NO_DETAILS
    made = usage.completion_tokens_details or usage.output_tokens_details or _NO_DETAILS
    cached = _first(read.cached_tokens, usage.cache_read_input_tokens, usage.cached_tokens)
    written = _first(read.cache_write_tokens, usage.cache_creation_input_tokens)
    prompt = _first(usage.prompt_tokens, usage.input_tokens)
    if usage.prompt_tokens is None and prompt >= 0:  # Anthropic's input leaves the cache out
        prompt += (usage.cache_read_input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
    output = _first(usage.completion_tokens, usage.output_tokens, 0 if call.api == "embeddings" else None)
    reasoning = _first(made.reasoning_tokens, made.thinking_tokens, usage.reasoning_tokens)
    total = usage.total_tokens
    if total is not None and (prompt < 0 or output < 0 or total != prompt + output):
        if min(prompt, output, reasoning) >= 0 and total == prompt + output + reasoning:
            output += reasoning  # xAI leaves it out of the completion
        else:
            call.stated_total_tokens = total
    if prompt >= 0:
        call.cache_read_tokens = cached = min(cached, prompt)
        prompt -= max(cached, 0)
        call.cache_write_tokens = written = min(written, prompt)
        call.input_tokens = prompt - max(written, 0)
    call.output_tokens, call.reasoning_tokens = output, reasoning
    if usage.cache_creation:
        call.cache_write_1h_tokens = _first(usage.cache_creation.ephemeral_1h_input_tokens)
    if usage.server_tool_use:
        call.web_searches = _first(usage.server_tool_use.web_search_requests)


def _first(a: int | None, b: int | None = None, c: int | None = None) -> int:
    return a if a is not None else b if b is not None else c if c is not None else -1
