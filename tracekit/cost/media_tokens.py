"""What an image, a sound or a file adds to a prompt, by the rules that providers publish."""

import math
import re
from collections.abc import Mapping
from typing import Any

#: Models that count 32-pixel patches, with the tokens for each.
_PER_PATCH = {r"(4\.1|5[.\d]*)-mini": 1.62, r"(4\.1|5[.\d]*)-nano": 2.46, r"o4-mini": 1.72}
#: Models that count 512-pixel tiles: the tokens for an image, and for each tile.
_PER_TILE = {r"4o-mini": (2833, 5667), r"gpt-5": (70, 140), r"\bo[13]\b": (75, 150), "": (85, 170)}
_USUAL_SIDE = 1024


def media_tokens(part: Mapping[str, Any], model: str) -> int:
    kind, size = str(part.get("media_type") or "image"), _positive(part.get("size"), 0)
    if kind.startswith("image"):
        width, height = (_positive(part.get(side), _USUAL_SIDE) for side in ("width", "height"))
        return _image(width, height, part.get("detail") == "low", model.lower())
    # Length and pages are not kept, so these are only of the right order.
    return size // (4 if kind.startswith("text") else 50 if "pdf" in kind else 1000)


def _positive(value: object, default: int) -> int:
    return value if isinstance(value, int) and value > 0 else default


def _image(width: int, height: int, is_low_detail: bool, model: str) -> int:
    if "claude" in model:
        scale = min(1, 1568 / max(width, height))
        return min(math.ceil(width * height * scale**2 / 750), 1600)
    if "gemini" in model:
        return 258 * math.ceil(width / 768) * math.ceil(height / 768)
    for pattern, each in _PER_PATCH.items():
        if re.search(pattern, model):
            return math.ceil(min(math.ceil(width / 32) * math.ceil(height / 32), 1536) * each)
    base, per_tile = next(v for pattern, v in _PER_TILE.items() if re.search(pattern, model))
    if is_low_detail:
        return base
    scale = min(1, 2048 / max(width, height), 768 / min(width, height))
    across, down = (math.ceil(max(round(side * scale), 1) / 512) for side in (width, height))
    return base + per_tile * across * down
