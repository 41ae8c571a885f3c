#include "sql/stream/rank_range.h"

#include "expr/function.h"

static const RankRange unknown = {1, RANK_UNBOUNDED};
static const RankRange nothing = {1, 0, true};

static RankRange between(int64_t first, int64_t last) {
    return (RankRange){MAX(first, 1), last, true};
}

RankRange rank_range_meet(RankRange a, RankRange b) {
    return (RankRange){MAX(a.first, b.first), MIN(a.last, b.last), a.is_exact && b.is_exact};
}

static RankRange either(RankRange a, RankRange b) {
    if (a.last < a.first) return b;
    if (b.last < b.first) return a;
    bool touch = a.first - 1 <= b.last && b.first - 1 <= a.last;
    return (RankRange){MIN(a.first, b.first), MAX(a.last, b.last),
                       a.is_exact && b.is_exact && touch};
}

static RankRange opposite(RankRange range) {
    if (!range.is_exact) return unknown;
    if (range.last < range.first) return between(1, RANK_UNBOUNDED);
    if (range.last == RANK_UNBOUNDED) return between(1, range.first - 1);
    return range.first == 1 ? between(range.last + 1, RANK_UNBOUNDED) : unknown;
}

static bool reads_rank(const Expr *value, const bool *is_rank) {
    return value->kind == EXPR_COLUMN && is_rank[value->index];
}

// The ranks for which `rank` `sign` `bound` holds.
static RankRange compared(const char *sign, const Expr *bound) {
    if (!expr_is_value(bound) || !type_is_integer(bound->type)) return unknown;
    int64_t number = MIN(MAX(expr_value(bound).integer, 0), RANK_UNBOUNDED - 1);
    bool is_strict = sign[1] == '\0';
    if (sign[0] == '=') return between(number, number);
    if (sign[0] == '<') return between(1, number - is_strict);
    return between(number + is_strict, RANK_UNBOUNDED);
}

static RankRange of_comparison(const Expr *test, const bool *is_rank) {
    static const char *const signs[] = {"<", "<=", "=", ">=", ">"};
    const Expr *const *sides = test->arguments;
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (!expr_is_call(test, signs[i])) continue;
        if (reads_rank(sides[0], is_rank)) return compared(signs[i], sides[1]);
        if (reads_rank(sides[1], is_rank))
            return compared(signs[COUNT_OF(signs) - 1 - i], sides[0]);
    }
    return unknown;
}

RankRange rank_range_of(const Expr *test, const bool *is_rank) {
    const Expr *const *arguments = test->arguments;
    if (expr_is_call(test, "NOT")) return opposite(rank_range_of(arguments[0], is_rank));
    if (expr_is_call(test, "BETWEEN") && reads_rank(arguments[0], is_rank))
        return rank_range_meet(compared(">=", arguments[1]), compared("<=", arguments[2]));
    if (expr_is_call(test, "IN") && reads_rank(arguments[0], is_rank)) {
        RankRange range = nothing;
        for (size_t i = 1; i < test->argument_count; i++)
            range = either(range, compared("=", arguments[i]));
        return range;
    }

    bool needs_all = expr_is_call(test, "AND");
    if (!needs_all && !expr_is_call(test, "OR")) return of_comparison(test, is_rank);
    RankRange range = rank_range_of(arguments[0], is_rank);
    for (size_t i = 1; i < test->argument_count; i++) {
        RankRange next = rank_range_of(arguments[i], is_rank);
        range = needs_all ? rank_range_meet(range, next) : either(range, next);
    }
    return range;
}
