"""A build hook that puts the chart library into the package. Bundling takes a second, which no page should wait for."""

from pathlib import Path

import vl_convert
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUNDLE = "src/paceline/render/pages/vega.js"


class BundleCharts(BuildHookInterface):
    def initialize(self, version, build_data):
        Path(self.root, BUNDLE).write_bytes(vl_convert.javascript_bundle().encode())
        build_data["artifacts"].append(f"/{BUNDLE}")
