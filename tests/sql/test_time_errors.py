"""Mistakes in windows and in temporal joins. « and » enclose the caret's place."""

import pytest

from tests.sql.test_errors import check_error

HOUR = "INTERVAL '1' HOUR"
DATA = "TABLE plain, DESCRIPTOR(ts)"
FILES = "WITH ('connector' = 'filesystem', 'path' = 'orders.jsonl', 'format' = 'json')"
TIMED = f"CREATE TABLE t (id INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts) {FILES}; "
ZONED = f"CREATE TABLE z (id INT, ts TIMESTAMP_LTZ(3), WATERMARK FOR ts AS ts) {FILES}; "
PLAIN = f"CREATE TABLE plain (id INT, ts TIMESTAMP(3)) {FILES}; "
COUNT = (
    "CREATE TABLE p (n BIGINT) WITH ('connector' = 'print'); INSERT INTO p SELECT COUNT(*) FROM "
    f"TUMBLE({{}}, DESCRIPTOR(«ts»), {HOUR}) GROUP BY window_start, window_end"
)

FUNCTIONS = {
    f"«HOP»({DATA}, {HOUR})": ["HOP lacks its SIZE", "Write it as HOP(TABLE t, DESCRIPTOR(ts), "],
    f"SESSION({DATA}, {HOUR}, «{HOUR}»)": ["too many arguments"],
    f"TUMBLE({DATA}, «SLIDE» => {HOUR})": ["TUMBLE has no parameter SLIDE"],
    f"TUMBLE({DATA}, {HOUR}, SIZE => «{HOUR}»)": ["SIZE is given twice"],
    f"TUMBLE(«plain», DESCRIPTOR(ts), {HOUR})": ["the DATA of TUMBLE must be a table"],
    f"TUMBLE({DATA}, «TABLE plain»)": ["the SIZE of TUMBLE cannot be a table"],
    f"TUMBLE(TABLE plain, «ts», {HOUR})": ["the DESCRIPTOR of one column"],
    f"TUMBLE(TABLE plain, DESCRIPTOR(«tz»), {HOUR})": ['no column "tz"'],
    f"TUMBLE(TABLE plain, DESCRIPTOR(«id»), {HOUR})": ["needs a timestamp", "TO_TIMESTAMP"],
    f"TUMBLE(TABLE plain PARTITION BY «id», DESCRIPTOR(ts), {HOUR})": ["table of a SESSION"],
    f"TUMBLE({DATA}, «60»)": ["must be a constant interval"],
    f"TUMBLE({DATA}, «INTERVAL '1' MONTH»)": ["FLOOR(time TO MONTH)"],
    f"TUMBLE({DATA}, «INTERVAL '0' DAY»)": ["must be above zero"],
    f"TUMBLE({DATA}, «INTERVAL '9999999' DAY»)": ["10,000 years"],
    f"CUMULATE({DATA}, INTERVAL '7' MINUTE, «{HOUR}»)": ["a multiple of its STEP"],
    f"HOP({DATA}, INTERVAL '1' SECOND, «INTERVAL '2' DAY»)": ["more than 100,000 windows"],
}

MISTAKES = {f"SELECT 1 FROM {call}": phrases for call, phrases in FUNCTIONS.items()} | {
    f"SELECT «TUMBLE(ts, {HOUR})» FROM plain": ["a term of GROUP BY", "TUMBLE_START"],
    f"SELECT «TUMBLE_END(ts, {HOUR})» FROM plain": ["GROUP BY has no window"],
    f"SELECT «TUMBLE_END(ts, INTERVAL '2' HOUR)» FROM plain GROUP BY TUMBLE(ts, {HOUR})": [
        "GROUP BY has no window with these arguments"
    ],
    f"SELECT 1 FROM plain WHERE «TUMBLE_END(ts, {HOUR})» > ts": ["cannot stand in WHERE"],
    f"SELECT 1 FROM plain GROUP BY «HOP(ts, {HOUR})»": ["HOP takes 3 arguments"],
    f"SELECT 1 FROM plain GROUP BY TUMBLE(ts, {HOUR}), «SESSION(ts, {HOUR})»": ["one window"],
    f"SELECT 1 FROM plain GROUP BY «SESSION(ts, {HOUR})», CUBE (id)": ["grouping sets"],
    COUNT.format("TABLE plain"): ["needs a time attribute", "WATERMARK FOR"],
    TIMED + COUNT.format("(SELECT a.ts FROM t a JOIN t b ON a.id = b.id)"): ["It was one"],
    "SELECT 1 FROM plain FOR SYSTEM_TIME AS OF «ts»": ["only the right side of a join"],
    "SELECT 1 FROM plain a JOIN plain FOR SYSTEM_TIME AS OF «a.ts» b ON TRUE": [
        "a time attribute of its left side"
    ],
    TIMED + "SELECT 1 FROM t JOIN plain FOR SYSTEM_TIME AS OF «t.ts» ON TRUE": ["a WATERMARK"],
    TIMED + "SELECT 1 FROM t «FULL JOIN» t FOR SYSTEM_TIME AS OF t.ts b ON TRUE": [
        "INNER or a LEFT"
    ],
    TIMED + ZONED + "SELECT 1 FROM t JOIN z FOR SYSTEM_TIME AS OF «t.ts» ON TRUE": ["LTZ(3)"],
}


@pytest.mark.parametrize("sql", MISTAKES)
def test_a_mistake(calve, sql):
    check_error(calve, PLAIN + sql, MISTAKES[sql])
