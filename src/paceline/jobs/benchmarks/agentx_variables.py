"""AgentX's environment variables, and the keys of a compact result that they set."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from paceline.problems import Refused

MAX_INTEGER = 10**9
ROLES = ("prefill", "decode")


class Variable(NamedTuple):
    help: str
    default: str | int | bool = ""
    """Its type is the variable's."""
    least: int = 0


def _per_role(role: str) -> dict[str, Variable]:
    return {
        f"{role.upper()}_{name}": variable
        for name, variable in {
            "NUM_WORKERS": Variable(f"{role} workers", 0),
            "TP": Variable("tensor parallelism of each", 0),
            "PP_SIZE": Variable("pipeline parallelism", 1, least=1),
            "DCP_SIZE": Variable("decode context parallelism", 1, least=1),
            "PCP_SIZE": Variable("prefill context parallelism", 1, least=1),
            "EP": Variable("expert parallelism", 1),
            "DP_ATTN": Variable("data-parallel attention", "false"),
            "HARDWARE": Variable("their GPU type; give both roles' or neither"),
        }.items()
    }


GROUPS = {
    "files": {
        "RESULT_FILENAME": Variable("the output's name, without .json (required)"),
        "RESULT_DIR": Variable("the folder that holds aiperf_artifacts and the server's logs", "results"),
        "AGENTIC_OUTPUT_DIR": Variable("the output's folder", "."),
        "HF_HUB_CACHE": Variable("the Hugging Face cache that holds the replayed traces"),
        "HUGGINGFACE_HUB_CACHE": Variable("the same, if that is unset"),
        "HF_HOME": Variable("else the folder above that cache"),
    },
    "the run": {
        "RUNNER_TYPE": Variable("the hardware"),
        "CONC": Variable("concurrency", 0),
        "IMAGE": Variable("the server's container image"),
        "RECIPE_FINGERPRINT": Variable("the recipe's hash"),
        "MODEL": Variable("the model"),
        "MODEL_PREFIX": Variable("its short name"),
        "FRAMEWORK": Variable("such as vllm, sglang, trtllm or dynamo-vllm"),
        "PRECISION": Variable("such as fp8"),
        "SPEC_DECODING": Variable("the speculative decoding method", "none"),
        "DISAGG": Variable("prefill and decode run apart", False),
        "IS_MULTINODE": Variable("count GPUs by the prefill and decode settings", False),
        "KV_OFFLOADING": Variable("none, or where the KV cache is offloaded to (required)"),
        "KV_OFFLOAD_BACKEND": Variable("the offloading backend's name"),
        "KV_OFFLOAD_BACKEND_METADATA": Variable("a JSON object of that name and, optionally, a version"),
        "TOTAL_CPU_DRAM_GB": Variable("host memory set aside, in GB", 0),
        "ROUTER_METADATA": Variable("a JSON object of the router's name and version"),
        "KV_P2P_TRANSFER": Variable("how KV blocks move between workers"),
    },
    "one node (GPUs = TP x PP x PCP)": {
        "TP": Variable("tensor parallelism", 1),
        "PP_SIZE": Variable("pipeline parallelism", 1, least=1),
        "DCP_SIZE": Variable("decode context parallelism", 1, least=1),
        "PCP_SIZE": Variable("prefill context parallelism", 1, least=1),
        "EP_SIZE": Variable("expert parallelism", 1),
        "DP_ATTENTION": Variable("data-parallel attention", "false"),
    },
    "several nodes (GPUs = workers x TP x PP x PCP, over both roles)": _per_role("prefill") | _per_role("decode"),
}
VARIABLES = {name: variable for group in GROUPS.values() for name, variable in group.items()}


class Settings:
    """Typed reads of the variables. One that a run does not use is not checked."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self.values = values

    def text(self, name: str) -> str:
        return self.values.get(name, str(VARIABLES[name].default))

    def required(self, name: str) -> str:
        if not (text := self.text(name)):
            raise Refused(f"{name} is not set; set it, or pass {flag_of(name)}")
        return text

    def flag(self, name: str) -> bool:
        return self.text(name).strip().lower() in ("1", "true", "yes", "on")

    def integer(self, name: str) -> int:
        _, default, least = VARIABLES[name]
        text = self.text(name).strip()
        try:
            number = int(text or default)
        except ValueError:
            raise Refused(f"{name} must be a whole number, not {text[:40]!r}") from None
        if not least <= number <= MAX_INTEGER:
            raise Refused(f"{name} must be from {least} to {MAX_INTEGER:,}, not {text[:40]}")
        return number

    def component(self, name: str, *required: str) -> dict[str, str] | None:
        if not (text := self.text(name).strip()) or text == "null":
            return None
        try:
            parsed = json.loads(text)
        except (ValueError, RecursionError):
            raise Refused(f"{name} is not valid JSON") from None
        if not isinstance(parsed, dict) or not {*required} <= parsed.keys() <= {"name", "version"}:
            keys = "name and version" if "version" in required else "name and, optionally, version"
            raise Refused(f"{name} must be a JSON object of {keys}, with no other key")
        if not all(isinstance(value, str) and value for value in parsed.values()):
            raise Refused(f"{name} must hold texts that are not empty")
        return parsed


def flag_of(name: str) -> str:
    return "--" + name.lower().replace("_", "-")


def run_metadata(settings: Settings) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keys that stand before the request counts, and those that stand after."""
    multinode = settings.flag("IS_MULTINODE")
    shape, layout = _several_nodes(settings) if multinode else _one_node(settings)
    head = {
        "hw": settings.text("RUNNER_TYPE"),
        "conc": settings.integer("CONC"),
        "image": settings.text("IMAGE"),
        "recipe_fingerprint": settings.text("RECIPE_FINGERPRINT"),
        "model": settings.text("MODEL"),
        "infmax_model_prefix": settings.text("MODEL_PREFIX"),
        "framework": settings.text("FRAMEWORK"),
        "precision": settings.text("PRECISION"),
        "spec_decoding": settings.text("SPEC_DECODING"),
        "disagg": settings.flag("DISAGG"),
        "scenario_type": "agentic-coding",
        "is_multinode": multinode,
        **shape,
        "kv_offloading": settings.required("KV_OFFLOADING"),
        "kv_offload_backend": _offload_backend(settings),
        "allocated_cpu_dram_gb": settings.integer("TOTAL_CPU_DRAM_GB"),
    }
    optional = {
        "router": settings.component("ROUTER_METADATA", "name", "version"),
        "kv_p2p_transfer": settings.text("KV_P2P_TRANSFER"),
    }
    return head, layout | {key: value for key, value in optional.items() if value}


def _one_node(settings: Settings) -> tuple[dict[str, Any], dict[str, Any]]:
    tp, ep, pp, dcp, pcp = map(settings.integer, ("TP", "EP_SIZE", "PP_SIZE", "DCP_SIZE", "PCP_SIZE"))
    shape = {"num_gpus": tp * pp * pcp, "tp": tp, "ep": ep, "dp_attention": settings.text("DP_ATTENTION")}
    return shape, {"pp": pp, "dcp_size": dcp, "pcp_size": pcp}


def _several_nodes(settings: Settings) -> tuple[dict[str, Any], dict[str, Any]]:
    layout: dict[str, Any] = {}
    for role in ROLES:
        workers, tp, pp, dcp, pcp, ep = (
            settings.integer(f"{role.upper()}_{name}")
            for name in ("NUM_WORKERS", "TP", "PP_SIZE", "DCP_SIZE", "PCP_SIZE", "EP")
        )
        gpus = workers * tp * pp * pcp
        if role == "decode" and not gpus:  # the prefill workers decode too
            tp, ep, pp, dcp, pcp = 0, 0, 1, 1, 1
        sizes = {"num_workers": workers, "tp": tp, "pp": pp, "dcp_size": dcp, "pcp_size": pcp, "ep": ep}
        layout |= {f"{role}_{key}": size for key, size in sizes.items()}
        layout |= {f"{role}_dp_attention": settings.text(f"{role.upper()}_DP_ATTN"), f"num_{role}_gpu": gpus}
    hardware = {f"{role}_hw": text for role in ROLES if (text := settings.text(f"{role.upper()}_HARDWARE"))}
    if len(hardware) == 1:
        raise Refused("PREFILL_HARDWARE and DECODE_HARDWARE go together; set both or neither")
    shape = {
        "num_gpus": layout["num_prefill_gpu"] + layout["num_decode_gpu"],
        "tp": layout["prefill_tp"] + layout["decode_tp"],
        "ep": max(layout["prefill_ep"], layout["decode_ep"]),
        "dp_attention": "true" if settings.flag("PREFILL_DP_ATTN") or settings.flag("DECODE_DP_ATTN") else "false",
    }
    return shape, layout | hardware


def _offload_backend(settings: Settings) -> dict[str, str] | None:
    name = settings.text("KV_OFFLOAD_BACKEND")
    backend = settings.component("KV_OFFLOAD_BACKEND_METADATA", "name")
    if settings.text("KV_OFFLOADING") == "none":
        if name or backend:
            variable = "KV_OFFLOAD_BACKEND" if name else "KV_OFFLOAD_BACKEND_METADATA"
            raise Refused(f"{variable} must be empty when KV_OFFLOADING is none")
    elif name in ("", "none"):
        raise Refused("KV_OFFLOAD_BACKEND must name a backend unless KV_OFFLOADING is none")
    elif backend is None or backend["name"] != name:
        raise Refused(f"KV_OFFLOAD_BACKEND_METADATA must be given, as {json.dumps({'name': name[:40]})}")
    return backend
