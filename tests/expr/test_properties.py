"""Seeded random rows, compared with Python's own decimals, zones, patterns, digests and JSON."""

import base64
import decimal
import hashlib
import json
import operator
import random
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from urllib.parse import quote_plus
from zoneinfo import ZoneInfo

import pytest

from tests.expr.tables import compute

ROWS = 1500
EXACT = decimal.Context(prec=200, rounding=decimal.ROUND_HALF_UP)


def check(calve, columns, rows, oracles, zone="UTC"):
    """Each oracle takes a row and gives its expression's value. ArithmeticError rejects the row."""
    found = compute(calve, columns, rows, oracles, zone)
    assert found
    for number, row in enumerate(rows):
        try:
            expected = {text: spelling(oracle(*row)) for text, oracle in oracles.items()}
        except ArithmeticError:
            assert number not in found, row
        else:
            assert dict(zip(oracles, found[number], strict=True)) == expected, row


def spelling(value):
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, Decimal):
        return f"{value if value else value.copy_abs():f}"
    return value if value is None else str(value)


def random_text(generator, alphabet, longest):
    return "".join(generator.choices(alphabet, k=generator.randint(0, longest)))


def random_decimal(generator, precision, scale):
    digits = generator.choice(["0123456789", "9", "05"])
    unscaled = generator.choice("+-") + (random_text(generator, digits, precision) or "0")
    return f"{Decimal(unscaled).scaleb(-scale, EXACT):f}"


def fit(value, whole, scale):
    """The value in Flink's type for a result that would like this many digits."""
    if whole + scale > 38:
        scale = max(38 - whole, min(scale, 6))
        whole = 38 - scale
    value = EXACT.quantize(value, Decimal(1).scaleb(-scale))
    if value.copy_abs() >= 10**whole:
        raise OverflowError
    return value


@pytest.mark.parametrize(
    ("p", "s", "q", "t"),
    [
        (10, 2, 5, 4),
        (18, 0, 18, 18),
        (38, 18, 38, 18),
        (38, 38, 38, 38),
        (38, 0, 38, 38),
        (38, 37, 20, 0),
    ],
)
@pytest.mark.parametrize("symbol", "+-*/%")
def test_decimal_arithmetic(calve_with_faults, p, s, q, t, symbol):
    operation, whole, scale = {
        "+": (EXACT.add, max(p - s, q - t) + 1, max(s, t)),
        "-": (EXACT.subtract, max(p - s, q - t) + 1, max(s, t)),
        "*": (EXACT.multiply, p - s + q - t + 1, s + t),
        "/": (EXACT.divide, p - s + t, max(6, s + q + 1)),
        "%": (EXACT.remainder, min(p - s, q - t), max(s, t)),
    }[symbol]
    generator = random.Random(f"{p} {s} {q} {t} {symbol}")
    rows = [(random_decimal(generator, p, s), random_decimal(generator, q, t)) for _ in range(ROWS)]
    oracles = {
        f"a {symbol} b": lambda a, b: fit(operation(Decimal(a), Decimal(b)), whole, scale),
        "a < b": lambda a, b: Decimal(a) < Decimal(b),
        "FLOOR(a)": lambda a, _: Decimal(a).to_integral_value(decimal.ROUND_FLOOR),
        "ROUND(a)": lambda a, _: Decimal(a).to_integral_value(decimal.ROUND_HALF_UP),
        "CAST(a AS DOUBLE) = CAST(CAST(a AS STRING) AS DOUBLE)": lambda *_: True,
    }
    check(calve_with_faults, [f"a DECIMAL({p}, {s})", f"b DECIMAL({q}, {t})"], rows, oracles)


@pytest.mark.parametrize(("kind", "bits"), [("SMALLINT", 16), ("INT", 32), ("BIGINT", 64)])
@pytest.mark.parametrize(
    ("symbol", "operation"),
    [("+", operator.add), ("*", operator.mul), ("/", EXACT.divide_int), ("%", EXACT.remainder)],
    ids=["add", "multiply", "divide", "remainder"],
)
def test_integer_arithmetic(calve_with_faults, kind, bits, symbol, operation):
    limit = 2 ** (bits - 1)
    edges = [
        sign * 2**power + step
        for sign in (1, -1)
        for power in (0, bits // 2, bits - 1)
        for step in (-1, 0, 1)
    ]
    edges = [value for value in edges if -limit <= value < limit]

    def oracle(a, b):
        if not -limit <= (result := int(operation(a, b))) < limit:
            raise OverflowError
        return result

    rows = [(a, b) for a in edges for b in edges]
    check(calve_with_faults, [f"a {kind}", f"b {kind}"], rows, {f"a {symbol} b": oracle})


def test_rounding_of_doubles_follows_their_shortest_digits(calve_with_faults):
    generator = random.Random(1)
    rows = []
    for _ in range(ROWS):
        exponent = generator.choice([generator.randint(-30, 20), generator.randint(-6, -1)])
        value = float(f"{generator.randint(-99999, 99999)}e{exponent}")
        digits = generator.randint(-exponent - 7, -exponent + 1)
        rows.append(
            (value, digits, float(EXACT.quantize(Decimal(repr(value)), Decimal(1).scaleb(-digits))))
        )
    columns = ["x DOUBLE", "digits INT", "rounded DOUBLE"]
    check(calve_with_faults, columns, rows, {"ROUND(x, digits) = rounded": lambda *_: True})


@pytest.mark.parametrize("name", ["America/New_York", "Australia/Lord_Howe", "Pacific/Apia"])
def test_time_zones(calve_with_faults, name):
    zone = ZoneInfo(name)
    hours = [
        datetime(year, 1, 1, tzinfo=UTC) + timedelta(hours=hour)
        for year in (1987, 2011, 2300, 8000)
        for hour in range(8760)
    ]
    changes = [
        at
        for at in hours
        if at.astimezone(zone).utcoffset() != (at + timedelta(hours=1)).astimezone(zone).utcoffset()
    ]
    generator = random.Random(name)
    instants = [at + timedelta(minutes=step * 15) for at in changes for step in range(-8, 12)]
    instants += generator.sample(hours, 300)
    walls = [
        at.astimezone(zone).replace(tzinfo=None) + timedelta(minutes=generator.choice([0, 45]))
        for at in instants
    ]
    rows = [(int(at.timestamp()), str(wall)) for at, wall in zip(instants, walls, strict=True)]

    def readings(wall):
        return [
            int(datetime.fromisoformat(wall).replace(tzinfo=zone, fold=fold).timestamp())
            for fold in (0, 1)
        ]

    oracles = {
        "FROM_UNIXTIME(seconds)": lambda seconds, _: (
            f"{datetime.fromtimestamp(seconds, zone):%F %T}"
        ),
        "UNIX_TIMESTAMP(CAST(wall AS TIMESTAMP_LTZ))": lambda _, wall: readings(wall)[0],
        "UNIX_TIMESTAMP(wall)": lambda _, wall: max(readings(wall)),
        "seconds - UNIX_TIMESTAMP(FLOOR(TO_TIMESTAMP_LTZ(seconds + 1, 0) TO MINUTE))": lambda *_: 0,
    }
    check(calve_with_faults, ["seconds BIGINT", "wall STRING"], rows, oracles, name)


def test_the_calendar(calve_with_faults):
    generator = random.Random(2)
    start = datetime(1000, 1, 1)
    rows = [
        (str(start + timedelta(microseconds=generator.randrange(8 * 10**16))),) for _ in range(ROWS)
    ]
    pattern = "'EEEE d MMM yyyy, hh:mm:ss.SSS a'"
    oracles = {
        "CAST(x AS DATE)": datetime.date,
        "WEEK(x)": lambda at: at.isocalendar().week,
        "EXTRACT(ISOYEAR FROM x)": lambda at: at.isocalendar().year,
        "DAYOFWEEK(x)": lambda at: at.isoweekday() % 7 + 1,
        "HOUR(x)": lambda at: at.hour,
        "DATE_FORMAT(x, 'EEE DDD MMMM yy hh a')": lambda at: f"{at:%a %j %B %y %I %p}",
        f"TO_TIMESTAMP(DATE_FORMAT(x, {pattern}), {pattern})": lambda at: at.isoformat(
            " ", "milliseconds"
        ),
        "FLOOR(x TO QUARTER)": lambda at: (
            f"{at.year}-{(at.month - 1) // 3 * 3 + 1:02}-01 00:00:00.000000"
        ),
        "CAST(CEIL(x TO DAY) AS DATE)": lambda at: at.date() + timedelta(days=1),
        "TIMESTAMPDIFF(MONTH, x, x + INTERVAL '13' MONTH)": lambda _: 13,
    }
    oracles = {
        text: lambda x, oracle=oracle: oracle(datetime.fromisoformat(x))
        for text, oracle in oracles.items()
    }
    check(calve_with_faults, ["x TIMESTAMP(6)"], rows, oracles)


def test_times_that_lie_close_together_are_each_formatted(calve):
    """They cross the start of 1970, and an hour that London's clocks repeat."""
    generator = random.Random(4)
    rows = [
        (start + generator.randrange(-2, 3) + step,)
        for start in (-3600, 0, 1729990800)
        for step in range(-70, 70)
    ]
    london = ZoneInfo("Europe/London")
    patterns = {"yyyy-MM-dd": "%Y-%m-%d", "HH:mm": "%H:%M", "ss": "%S", "HH Z": "%H %z"}
    oracles = {
        f"DATE_FORMAT(TO_TIMESTAMP_LTZ(x, 0), '{pattern}')": lambda x, form=form: (
            datetime.fromtimestamp(x, london).strftime(form)
        )
        for pattern, form in patterns.items()
    }
    check(calve, ["x BIGINT"], rows, oracles, london.key)


def test_strings_and_digests(calve_with_faults):
    generator = random.Random(3)
    rows = [
        (
            random_text(generator, "aabB ,éß中🚀", 12),
            random_text(generator, "a,é中", 2) or "a",
            generator.randint(0, 9),
        )
        for _ in range(ROWS)
    ]
    oracles = {
        "UPPER(a)": lambda a, *_: a.upper(),
        "LOWER(a)": lambda a, *_: a.lower(),
        "REVERSE(a)": lambda a, *_: a[::-1],
        "SUBSTRING(a, n + 1, 3)": lambda a, _, n: a[n : n + 3],
        "RPAD(a, n, b)": lambda a, b, n: (a + b * n)[:n],
        "BTRIM(a, b)": lambda a, b, _: a.strip(b),
        "POSITION(b IN a)": lambda a, b, _: a.find(b) + 1,
        "INSTR(a, b, -1)": lambda a, b, _: a.rfind(b) + 1,
        "REPLACE(a, b, '🚀')": lambda a, b, _: a.replace(b, "🚀"),
        "SPLIT_INDEX(a, b, n)": lambda a, b, n: dict(enumerate(a.split(b) if a else [])).get(n),
        "ARRAY_JOIN(ARRAY_SORT(ARRAY_DISTINCT(SPLIT(a, ''))), '')": lambda a, *_: "".join(
            sorted(set(a))
        ),
        "a IN (b, 'a', '')": lambda a, b, _: a in (b, "a", ""),
        "URL_ENCODE(a)": lambda a, *_: quote_plus(a),
        "URL_DECODE(URL_ENCODE(a))": lambda a, *_: a,
        "TO_BASE64(a)": lambda a, *_: base64.b64encode(a.encode()).decode(),
        "FROM_BASE64(TO_BASE64(a))": lambda a, *_: a,
        "HEX(ENCODE(a, 'UTF-16LE'))": lambda a, *_: a.encode("utf-16le").hex().upper(),
    }
    for name in ("md5", "sha1", "sha224", "sha256", "sha384", "sha512"):
        oracles[f"{name}(a)"] = lambda a, *_, name=name: hashlib.new(name, a.encode()).hexdigest()
    check(calve_with_faults, ["a STRING", "b STRING", "n INT"], rows, oracles)


def test_patterns_that_differ_by_row(calve_with_faults):
    generator = random.Random(4)
    atoms = ["a", "é", ".", "[ab]", "[^a]", r"\w", "(a|bé)", "b+", "a?b"]
    rows = [
        (
            random_text(generator, "abé", 7),
            random_text(generator, "abé%%_", 6),
            random_text(generator, atoms, 4) + "b",
        )
        for _ in range(3 * ROWS)
    ]

    def like(text, pattern, _):
        return bool(re.fullmatch(pattern.replace("%", ".*").replace("_", "."), text))

    oracles = {
        "x LIKE wild": like,
        "x SIMILAR TO wild": like,
        "REGEXP_COUNT(x, regex)": lambda x, _, regex: len(re.findall(regex, x, re.ASCII)),
        "REGEXP_REPLACE(x, regex, '-')": lambda x, _, regex: re.sub(regex, "-", x, flags=re.ASCII),
    }
    check(calve_with_faults, ["x STRING", "wild STRING", "regex STRING"], rows, oracles)


def random_json(generator, depth):
    members = range(generator.randint(0, 3))
    match generator.randrange(5 if depth else 3):
        case 0:
            return generator.choice([None, True, False, 0, -12, 1.5])
        case 1 | 2:
            return random_text(generator, 'a"\\/\n é🚀]}', 4)
        case 3:
            return [random_json(generator, depth - 1) for _ in members]
    return {generator.choice("abé"): random_json(generator, depth - 1) for _ in members}


def test_json_whole_and_damaged(calve_with_faults):
    generator = random.Random(5)
    rows = []
    for _ in range(2 * ROWS):
        text = json.dumps({"é": random_json(generator, 3)}, indent=generator.choice([None, 1]))
        at = generator.randrange(len(text))
        damaged = text[:at] + generator.choice(["", *',"{}[]']) + text[at + 1 :]
        rows.append((text, generator.choice([damaged, text[:at]])))

    def is_json(_, text):
        try:
            json.loads(text)
        except ValueError:
            return False
        return True

    def compact(value):
        return json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"))

    def scalar(text, _):
        value = json.loads(text)["é"]
        if value is None or isinstance(value, list | dict):
            return None
        return value if isinstance(value, str) else compact(value)

    oracles = {
        "damaged IS JSON": is_json,
        "JSON_QUERY(damaged, '$.*[*]') IS NULL": lambda *row: not is_json(*row),
        "JSON_QUERY(whole, '$')": lambda text, _: compact(json.loads(text)),
        "JSON_VALUE(whole, '$.é')": scalar,
        "JSON_STRING(whole)": lambda text, _: compact(text),
    }
    check(calve_with_faults, ["whole STRING", "damaged STRING"], rows, oracles)
