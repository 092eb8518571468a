"""The patterns by which the demo model chooses its tool calls."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from ..tracing.records import Json

_LONGEST_QUESTION = 2000
_ARITHMETIC = re.compile(
    r"(?<![A-Za-z\d.])(?:sqrt\([\d.]+\)|-?[(\d][\d.,\s()]*(?:(?:\*\*|[-+*/×÷^%])[\s(]*-?\d[\d.,\s()]*)+)"
)
_SPOKEN_SIGNS = {
    r"(?:square root of|根号) ?([\d.]*\d)": r"sqrt(\1)",
    r"sum of ([\d.]+) and |add ([\d.]+) (?:and|to) ": r"\1\2 + ",
    r"(?:%| percent) of": " / 100 *",
    "plus|加上|加|＋": "+",
    "minus|减去|减": "-",
    r"times|multiplied by|乘以|乘|(?<=\d) ?x ?(?=\d)": "*",
    "divided by|除以": "/",
    "to the power of": "**",
    "squared|的平方": "** 2",
}
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_DAY = re.compile(rf"(?i)day after tomorrow|tomorrow|today|今天|明天|后天|{_DATE.pattern}")
_WEATHER = re.compile(
    r"(?i)weather|\brain|forecast|temperature|snow|umbrella|sunny|wear|天气|下雨|气温|下雪|带伞|穿什么|穿衣"
)
_TIME = re.compile(r"(?i)what time|the (?:current )?(?:time|date)\b|几点|时间|几号")
_PLACE = re.compile(
    r"\b(?:in|for|at) ([A-Z][\w/+-]+(?: [A-Z][\w-]+)?)"
    r"|(?:请问|查一下|查询|现在|去|在)?([\u4e00-\u9fff]{2,5}?)(?:的|会|天气|下雨|气温|现在|几点|时间|出差|穿)"
)
_WEAR = re.compile(r"(?i)wear|cloth|穿")
_MAIL = re.compile(r"(?i)\be-?mail\b|邮件")
_MEMO = re.compile(r"(?i)\bmemo\b|(?:make|take|save) a note|备忘|记下")
_ADDRESS = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)*", re.ASCII)
_TEMPERATURE = re.compile(r"(-?\d+(?:\.\d+)?)(?: to -?[\d.]+)? ?(?:°|degrees|度)")
_CODE = re.compile(r"```(?:python)?(.+?)```|`([^`]+)`|(print\(.*\))", re.S)
_PROGRAMS = {
    "squares|平方和": "print(sum(n * n for n in range(1, {n} + 1)))",
    "factorial|阶乘": "import math\nprint(math.factorial({n}))",
    "fibonacci|斐波那契": "a, b = 0, 1\nfor _ in range({n}):\n    a, b = b, a + b\nprint(a)",
    "primes|质数|素数": "print([n for n in range(2, {n}) if all(n % d for d in range(2, n))])",
    "sum.+from 1 to|1 ?到.+和": "print(sum(range(1, {n} + 1)))",
}
_FACT = re.compile(
    r"(?i)\b(?:who|what|when|where|which|how|look up|search|tell me about|news)\b|谁|什么|哪|多[高长远快大少]|介绍|查|搜|新闻"
)
_WEB = re.compile(r"(?i)search|\bweb\b|news|latest|搜|新闻|最新")
_CLAUSE_END = re.compile(r"[?？。;；]|\. |, (?:and|then) |，(?:再|然后|并)")
_ORDER = re.compile(r"(?ai)\bA\d{3,}|(?:(?<=order )|(?<=#)|(?<=订单))\d{3,}")
_CUSTOMER = re.compile(r"(?ai)\bC\d{3}\b")
_RULE_QUESTION = re.compile(
    r"(?i)polic|\b(?:how|what|when|whether|if|can i|could i|do you)\b|政策|规定|多久|怎么|如何|如果|可以|能"
)
_SHOP_TOPIC = re.compile(
    r"(?i)polic|return|refund|shipping|\bship\b|delivery|warrant|guarantee|\bpay|cancel|exchange|hours|政策|退|配送|运费|包邮|保修|付|取消|发票|服务时间"
)
_WANTS_REFUND = re.compile(
    r"(?i)(?:^|please|want|like|need|give me|you|[.,!])\s*(?:a |to |my )?(?:refund|money back)|(?:请(?!问)|我要|我想|帮我|申请|给我).{0,14}退[款钱]"
)
_DECLINES = re.compile(r"(?i)(?:n't|\bnot|\bno|never) (?:\w+ ){0,2}(?:refund|e-?mail)|(?:不|别).{0,4}(?:退|邮件)")
_WANTS_PERSON = re.compile(r"(?i)\b(?:human|person|manager|someone|somebody)\b|人工|经理")
_MOODS = {
    "upset": r"(?i)angry|terrible|awful|broken|unacceptable|!!|差|生气|坏|投诉",
    "pleased": r"(?i)thank|great|love|谢|满意",
}


@dataclass
class Asked:
    question: str
    earlier: str  # All that the model was told before it.
    results: list[str]  # Of this turn's calls so far.

    def __post_init__(self) -> None:
        self.question = self.question[:_LONGEST_QUESTION]

    def clauses(self, fits: Callable[[Asked], object]) -> str:
        parts = [self.question] if _CODE.search(self.question) else _CLAUSE_END.split(self.question)
        return "; ".join(part.strip() for part in parts if fits(Asked(part, "", [])))

    @property
    def findings(self) -> str:
        return " ".join(self.results) or self.question


def _place(question: str) -> str | None:
    found = _PLACE.search(_DAY.sub("", question))
    return found and (found[1] or found[2])


def _weather(asked: Asked) -> Json | None:
    city, day = _place(asked.question), _DAY.search(asked.question)
    if city and _WEATHER.search(asked.question) and not _TEMPERATURE.search(asked.question):
        return {"city": city, "day": day[0].lower() if day else "today"}
    return None


def _time(asked: Asked) -> Json | None:
    return {"zone": _place(asked.question) or "UTC"} if _TIME.search(asked.question) else None


def _clothes(asked: Asked) -> Json | None:
    known = " ".join([asked.question, *asked.results[:1]])
    found = _TEMPERATURE.search(known)
    is_wet = bool(re.search(r": (?:rain|drizzle|thunder)", known))
    return {"celsius": float(found[1]), "rain": is_wet} if found and _WEAR.search(asked.question) else None


def _arithmetic(asked: Asked) -> Json | None:
    text = _DATE.sub("", _CODE.sub("", asked.question))
    for words, sign in _SPOKEN_SIGNS.items():
        text = re.sub(f"(?i){words}", sign, text)
    found = _ARITHMETIC.search(text)
    return {"expression": found[0].strip(" .,")} if found else None


def _program(asked: Asked) -> Json | None:
    if given := _CODE.search(asked.question):
        return {"code": given[given.lastindex or 0].strip()}
    for words, code in _PROGRAMS.items():
        clause = next((part for part in _CLAUSE_END.split(asked.question) if re.search(f"(?i){words}", part)), "")
        if numbers := re.findall(r"\d+", clause):
            return {"code": code.format(n=max(map(int, numbers)))}
    return None


def _is_about_facts(asked: Asked) -> bool:
    has_own_tool = any(rule(asked) for rule in (_weather, _time, _arithmetic, _program))
    return bool(_FACT.search(asked.question)) and not (has_own_tool or is_about_the_past(asked.question))


def _lookup(argument: str, on_the_web: bool) -> Callable[[Asked], Json | None]:
    def rule(asked: Asked) -> Json | None:
        wanted = asked.clauses(_is_about_facts)
        return {argument: wanted[:200]} if wanted and bool(_WEB.search(wanted)) == on_the_web else None

    return rule


def _member(argument: str, fits: Callable[[Asked], object]) -> Callable[[Asked], Json | None]:
    return lambda asked: {argument: part} if (part := asked.clauses(fits)) else None


def _memo(asked: Asked) -> Json | None:
    return {"memo": asked.findings} if _MEMO.search(asked.question) and not _email(asked) else None


def _email(asked: Asked) -> Json | None:
    if not _MAIL.search(asked.question) or _DECLINES.search(asked.question):
        return None
    address = _ADDRESS.search(asked.question)
    subject = "备忘录" if is_chinese(asked.question) else "Your memo"
    return {"subject": subject, "body": asked.findings, "to": address[0] if address else "me"}


def _refund(asked: Asked) -> Json | None:
    question = asked.question
    if not _WANTS_REFUND.search(question) or _RULE_QUESTION.search(question) or _DECLINES.search(question):
        return None
    named = _ORDER.findall(question)[:1] or _ORDER.findall(asked.earlier)[-1:]
    return {"order_id": named[0], "reason": question} if named else None


def _found(argument: str, pattern: re.Pattern[str]) -> Callable[[Asked], Json | None]:
    return lambda asked: {argument: found[0]} if (found := pattern.search(asked.question)) else None


def _policy(asked: Asked) -> Json | None:
    return {"keywords": asked.question} if _SHOP_TOPIC.search(asked.question) and not _refund(asked) else None


def _hand_over(asked: Asked) -> Json | None:
    return {"summary": asked.question} if _WANTS_PERSON.search(asked.question) else None


# A rule finds its tool by the arguments' names, so that a renamed tool still works. Calls are made in this order.
_RULES: dict[str, Callable[[Asked], Json | None]] = {
    "city": _weather,
    "zone": _time,
    "topic": _lookup("topic", on_the_web=False),
    "query": _lookup("query", on_the_web=True),
    "question": _member("question", _is_about_facts),
    "task": _member("task", _program),
    "problem": _member("problem", _arithmetic),
    "code": _program,
    "expression": _arithmetic,
    "customer": _found("customer", _CUSTOMER),
    "order_id": _found("order_id", _ORDER),
    "keywords": _policy,
    "order_id reason": _refund,
    "summary": _hand_over,
    "celsius": _clothes,
    "memo": _memo,
    "subject body": _email,
}


def calls_for(asked: Asked, tools: dict[str, list[str]]) -> list[tuple[str, Json]]:
    """Takes each tool's argument names."""
    by_rule = {}
    for name, parameters in reversed(tools.items()):
        by_rule[pair if (pair := " ".join(parameters[:2])) in _RULES else "".join(parameters[:1])] = name
    return [
        (by_rule[key], {argument: value for argument, value in arguments.items() if argument in tools[by_rule[key]]})
        for key, rule in _RULES.items()
        if key in by_rule and (arguments := rule(asked))
    ]


def intent_of(question: str) -> str:
    asked = Asked(question, "", [])
    rules = {"person": _hand_over, "refund": _refund, "order": _RULES["order_id"], "policy": _policy}
    return next((intent for intent, rule in rules.items() if rule(asked)), "other")


def mood_of(question: str) -> str:
    return next((mood for mood, words in _MOODS.items() if re.search(words, question)), "calm")


def is_about_the_past(question: str) -> bool:
    return bool(
        re.search(
            r"(?i)(?:what|who|where)(?:'s| is| was| did| do| am) (?:my|i)\b|remember|我(?:叫什么|是谁|住在?哪|刚才)|记得",
            question,
        )
    )


def is_chinese(text: str) -> bool:
    return bool(re.search(r"[\u4e00-\u9fff]", text))
