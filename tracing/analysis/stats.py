"""The figures of one model or tool."""

from typing import Any

from ..records import Json

STATS_COLUMNS = (
    *("kind", "name", "provider", "calls", "errors", "p50_ms", "p95_ms", "p99_ms", "mean_ms", "total_ms"),
    *(
        "input_tokens",
        "output_tokens",
        "tokens_per_s",
        "cost_usd",
        "first_token_ms",
        "load_ms",
        "prefill_ms",
        "decode_ms",
    ),
)


def series_row(kind: str, name: str, provider: str, totals: dict[str, float], durations: Any) -> Json:
    """The last four times are means. `durations` is a NumPy array."""

    def mean(field: str, count: str) -> float | None:
        return round(totals[field] / totals[count], 3) if totals[count] else None

    all_priced = totals["priced"] > 0 and totals["priced"] >= totals["counted"]
    return {
        "kind": kind,
        "name": name,
        "provider": provider or None,
        "calls": int(totals["calls"]),
        "errors": int(totals["errors"]),
        **spread(durations),
        "input_tokens": int(totals["input_tokens"]) if totals["counted"] else None,
        "output_tokens": int(totals["output_tokens"]) if totals["counted"] else None,
        "tokens_per_s": round(totals["timed_tokens"] / totals["writing_ms"] * 1e3, 1) if totals["writing_ms"] else None,
        "cost_usd": totals["cost_usd"] if all_priced else None,
        "first_token_ms": mean("first_token_ms", "streamed"),
        **{field: mean(field, "split") for field in ("load_ms", "prefill_ms", "decode_ms")},
    }


def spread(durations: Any) -> dict[str, float | None]:
    import numpy as np

    names = ("p50_ms", "p95_ms", "p99_ms", "mean_ms", "total_ms")
    if not len(durations):
        return dict.fromkeys(names)
    total = durations.sum(dtype=np.float64)
    figures = (*np.percentile(durations, (50, 95, 99)), total / len(durations), total)
    return {name: round(float(figure), 3) for name, figure in zip(names, figures, strict=True)}


def trend_of(starts_us: Any, durations_ms: Any, width_us: int) -> list[Json]:
    import numpy as np

    slots = starts_us // width_us
    return [
        {"since_us": slot * width_us, "until_us": (slot + 1) * width_us, "runs": len(within), **spread(within)}
        for slot in np.unique(slots).tolist()
        for within in [durations_ms[slots == slot]]
    ]
