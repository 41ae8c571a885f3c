// ast_query.h: the syntax tree of queries and expressions.
#pragma once

#include "sql/ast.h"
#include "sql/plan.h"

typedef enum AstKind {
    AST_NAME,     // `text`: a column, a table's alias before a dot, or CURRENT_DATE and its kin.
    AST_FIELD,    // arguments[0].`text`
    AST_STAR,     // *, or arguments[0].*
    AST_CALL,     // `text`(arguments). Operators and special syntax are spelt as expr.h lists them.
    AST_CAST,     // arguments[0] to `type`
    AST_TRY_CAST, // The same.
    AST_NULL,     // Of `type`.
    AST_TRUE,
    AST_FALSE,
    AST_NUMBER,   // `text`
    AST_STRING,   // `text`
    AST_BINARY,   // `text` holds hexadecimal digits.
    AST_TEMPORAL, // `text`, of the kind of `type`.
    AST_INTERVAL, // `text`, `unit` and maybe `last_unit`.
    AST_SCALAR,   // (`query`)
    AST_EXISTS,   // EXISTS (`query`)
    AST_ANY,      // arguments[0] `text` ANY (`query`). IN and <> ALL are put in these terms.
    AST_ALL,      // The same with ALL.
} AstKind;

typedef struct SortItem {
    const AstExpr *value;
    bool descending, nulls_first;
} SortItem;

typedef LIST(SortItem) SortItems;

typedef struct AstBound {
    FrameEdge edge;          // Never FRAME_UNBOUNDED.
    const AstExpr *distance; // NULL for CURRENT ROW and for UNBOUNDED.
} AstBound;

typedef struct AstFrame {
    AstBound start, end;
    bool by_range;
    Span span; // Zeroed if no frame was written.
} AstFrame;

typedef struct AstWindow {
    Identifier name; // In a WINDOW clause.
    Identifier base; // The named window that this one adds to.
    AstExprs partition;
    SortItems order;
    AstFrame frame;
} AstWindow;

typedef LIST(AstWindow) AstWindows;

typedef enum NullTreatment { NULLS_UNSAID, NULLS_IGNORED, NULLS_RESPECTED } NullTreatment;

struct AstExpr {
    AstKind kind;
    bool parenthesised;
    Span span;
    const char *text, *unit, *last_unit;
    const Type *type;
    AstExprs arguments;
    const AstQuery *query;

    // What a call of an aggregate or a window function may have.
    bool distinct;
    NullTreatment nulls;
    const AstExpr *filter;
    const AstWindow *over;
};

static inline bool ast_has_clauses(const AstExpr *call) {
    return call->distinct || call->nulls || call->filter || call->over;
}

// The name of a table in FROM or WITH, and new names for its columns.
typedef struct Alias {
    Identifier name;
    Identifiers columns;
} Alias;

typedef enum FromKind {
    FROM_TABLE,
    FROM_QUERY,
    FROM_LATERAL,
    FROM_UNNEST,
    FROM_WINDOWS,
    FROM_MATCH,
    FROM_JOIN
} FromKind;

typedef struct AstJoin {
    const struct AstFrom *left, *right;
    JoinKind kind;
    const AstExpr *condition; // Or NULL.
    Identifiers shared;       // USING
    bool natural;
} AstJoin;

// An argument of a table function.
typedef struct TableArgument {
    Identifier name;             // Before =>. Else its text is NULL.
    const struct AstFrom *table; // After TABLE, or NULL.
    const AstExpr *value;        // If there is no `table`.
    Identifiers partition;
    Span span;
} TableArgument;

typedef LIST(TableArgument) TableArguments;

typedef struct AstFrom {
    FromKind kind;
    Span span;
    Alias alias;
    union {
        struct {
            ObjectName name;
            Properties hints;
            const char *path;              // In place of the name, or NULL.
            const AstExpr *time, *version; // AS OF. Either or both are NULL.
        } table;
        const AstQuery *query; // FROM_QUERY, FROM_LATERAL
        struct {
            const AstExpr *collection;
            bool ordinality;
        } unnest;
        struct {
            const char *function;
            TableArguments arguments;
        } windows;
        const struct AstMatch *match;
        AstJoin join;
    };
} AstFrom;

typedef struct SelectItem {
    const AstExpr *value;
    Identifier alias;
} SelectItem;

typedef LIST(SelectItem) SelectItems;

typedef struct CommonTable {
    Alias alias;
    const AstQuery *query;
} CommonTable;

typedef LIST(CommonTable) CommonTables;

typedef struct Ordering {
    SortItems keys;
    const AstExpr *limit, *offset; // Each an AST_NUMBER, or NULL.
} Ordering;

#define HINT_STATE_TTL "STATE_TTL "
#define HINT_LOOKUP "LOOKUP " // Then the table, a line break, and the option.

// A clause that was not written is NULL or empty.
typedef struct AstSelect {
    SelectItems items;
    const AstFrom *from;
    const AstExpr *where;
    // Beside values: calls of ROW, ROLLUP, CUBE and "GROUPING SETS"; for ALL, an AST_STAR alone.
    AstExprs group_by;
    const AstExpr *having;
    AstWindows windows;
    const AstExpr *qualify;
    bool distinct;
    Ordering ordering; // Another kind of query that has one is put inside a SELECT *.
    Properties hints;  // Each key starts with its hint's name.
} AstSelect;

typedef enum SetOperator { SET_UNION, SET_INTERSECT, SET_EXCEPT } SetOperator;

typedef struct AstSet {
    SetOperator kind;
    bool all;
    LIST(const AstQuery *) branches; // Two. A UNION may have more.
} AstSet;

typedef enum QueryKind { QUERY_SELECT, QUERY_VALUES, QUERY_SET, QUERY_WITH } QueryKind;

struct AstQuery {
    QueryKind kind;
    Span span;
    union {
        AstSelect select;
        AstExprs rows; // Each is a call of ROW that is not parenthesised, or else a single value.
        AstSet set;
        struct {
            CommonTables tables;
            const AstQuery *body;
        } with;
    };
};
