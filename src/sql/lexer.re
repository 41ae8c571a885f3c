// lexer.re: the source from which re2c makes the scanners. See lexer.h.
#include "sql/lexer.h"

#include "base/text.h"
#include "sql/grammar.h"
#include "sql/quoted_text.h"

// Past the end of the script the scanners read a NUL, which no token contains.
/*!re2c
    re2c:api = custom;
    re2c:api:style = free-form;
    re2c:yyfill:enable = 0;
    re2c:define:YYCTYPE = "unsigned char";
    re2c:define:YYPEEK = "peek(lexer)";
    re2c:define:YYSKIP = "lexer->at++;";
    re2c:define:YYBACKUP = "marks->accepted = lexer->at;";
    re2c:define:YYRESTORE = "lexer->at = marks->accepted;";
    re2c:define:YYBACKUPCTX = "marks->context = lexer->at;";
    re2c:define:YYRESTORECTX = "lexer->at = marks->context;";
    re2c:define:YYSHIFT = "lexer->at += (uint32_t)(@@{shift});";

    // The last three are the no-break space, the ideographic space and the byte order mark.
    space = [ \t\r\n\f\v] | "\xC2\xA0" | "\xE3\x80\x80" | "\xEF\xBB\xBF";
    line_comment = ("--" | "//") [^\r\n\x00]*;
    comment_rest = ([^*\x00] | "*"+ [^*/\x00])* "*"+ "/";
    // One that starts with a plus is a hint.
    block_comment = "/*" ("*"+ "/" | ([^+*\x00] | "*"+ [^*/\x00]) comment_rest);
    _ = (space | line_comment [\r\n] | block_comment)+;

    // Beyond ASCII, this leaves out the blocks of punctuation, such as curly quotes.
    letter = [A-Za-z_$] | ([\xC3-\xE1\xE4-\xEE\xF0-\xF4] | "\xE3" [\x81-\xBF]) [\x80-\xBF]+;
    digit = [0-9];
    word = letter (letter | digit)*;
    end = [^A-Za-z0-9_$\xC3-\xE1\xE4-\xEE\xF0-\xF4];
    number = (digit+ ("." digit*)? | "." digit+) ('E' [+-]? digit+)?;
    string = "'" ([^'\x00] | "''")* "'";
    quoted_name = "`" ([^`\x00] | "``")* "`";
    call = _? "(";
*/

// What a scanner returns when the token is one for scan_body().
enum { NO_MATCH = -1 };

typedef struct Marks {
    uint32_t start, accepted, context;
} Marks;

static unsigned char peek(const Lexer *lexer) {
    Bytes text = lexer->script->text;
    return lexer->at < text.length ? (unsigned char)text.data[lexer->at] : 0;
}

static int fail(Lexer *lexer, const char *message, const char *hint) {
    error_fill(lexer->err, ERR_SQL, "%s", message);
    if (hint) error_fill_hint(lexer->err, "%s", hint);
    return TOKEN_GRAMMAR_error;
}

static void skip_blanks(Lexer *lexer, Marks *marks) {
    for (;;) {
        marks->start = lexer->at;
        /*!re2c
            space+ | line_comment | block_comment { continue; }
            *                                     { lexer->at = marks->start; return; }
        */
    }
}

static int scan_head(Lexer *lexer, Marks *marks) {
    /*!re2c
        'CREATE'                          { return TOKEN_CREATE; }
        'OR' _ 'REPLACE' / end            { return TOKEN_OR_REPLACE; }
        'TEMPORARY'                       { return TOKEN_TEMPORARY; }
        'VIEW'                            { return TOKEN_VIEW; }
        'DATABASE'                        { return TOKEN_DATABASE; }
        'CATALOG'                         { return TOKEN_CATALOG; }
        'DROP'                            { return TOKEN_DROP; }
        'ALTER'                           { return TOKEN_ALTER; }
        'TRUNCATE'                        { return TOKEN_TRUNCATE; }
        'CALL' / _ (letter | "`")         { return TOKEN_CALL; }
        'REPLACE' _ 'TABLE' / end         { return TOKEN_REPLACE_TABLE; }
        'USE'                             { return TOKEN_USE; }
        'SET'                             { return TOKEN_SET; }
        'RESET'                           { return TOKEN_RESET; }
        'SHOW'                            { return TOKEN_SHOW; }
        'DESC' | 'DESCRIBE'               { return TOKEN_DESCRIBE; }
        ('DESC' | 'DESCRIBE') _ ('EXTENDED' | 'QUERY') / _ (letter | "`") { return TOKEN_DESCRIBE; }
        ('DESC' | 'DESCRIBE') _ 'TABLE' / end { return TOKEN_DESCRIBE; }
        'EXPLAIN'                         { return TOKEN_EXPLAIN; }
        'EXPLAIN' _ 'PLAN' _ 'FOR' / end  { return TOKEN_EXPLAIN; }
        'EXPLAIN' _ 'ANALYZE' / end       { return TOKEN_EXPLAIN_ANALYZE; }
        'EXECUTE'                         { return TOKEN_EXECUTE; }
        'STATEMENT' _ 'SET' _ 'BEGIN' / end { return TOKEN_STATEMENT_SET_BEGIN; }
        'BEGIN' _ 'STATEMENT' _ 'SET' / end { return TOKEN_BEGIN_STATEMENT_SET; }
        'INSERT'                          { return TOKEN_INSERT; }
        'INTO'                            { return TOKEN_INTO; }
        'MERGE' _ 'INTO' / end            { return TOKEN_MERGE_INTO; }
        'MERGE' _ 'WITH' _ 'SCHEMA' / end { return TOKEN_MERGE_WITH_EVOLUTION; }
        'UPDATE' / _ letter | _? "`"      { return TOKEN_UPDATE; }
        'DELETE' _ 'FROM' / end           { return TOKEN_DELETE_FROM; }
        'OVERWRITE'                       { return TOKEN_OVERWRITE; }
        // A longer word is not its keyword prefix.
        word                              { return NO_MATCH; }
        *                                 { return NO_MATCH; }
    */
}

static int scan_subject(Lexer *lexer, Marks *marks) {
    /*!re2c
        'CATALOGS' / end             { return TOKEN_CATALOGS; }
        'DATABASES' / end            { return TOKEN_DATABASES; }
        'TABLES' / end               { return TOKEN_TABLES; }
        'VIEWS' / end                { return TOKEN_VIEWS; }
        'COLUMNS' / end              { return TOKEN_COLUMNS; }
        'FUNCTIONS' / end            { return TOKEN_FUNCTIONS; }
        'PROCEDURES' / end           { return TOKEN_PROCEDURES; }
        'PARTITIONS' / end           { return TOKEN_PARTITIONS; }
        'TBLPROPERTIES' / end        { return TOKEN_TBLPROPERTIES; }
        'CURRENT' _ 'CATALOG' / end  { return TOKEN_CURRENT_CATALOG; }
        'CURRENT' _ 'DATABASE' / end { return TOKEN_CURRENT_DATABASE; }
        'CREATE' / end               { return TOKEN_CREATE; }
        *                            { return NO_MATCH; }
    */
}

// The keywords in the rest of an ALTER, DROP or SHOW. The grammar also takes each WORD_ as a name.
static int scan_clause(Lexer *lexer, Marks *marks) {
    /*!re2c
        columns = _ 'COLUMN' 'S'?;
        partition_field = _ 'PARTITION' _ 'FIELD';
        properties = _ ('TBL' | 'DB')? 'PROPERTIES';

        'ADD' columns / end                          { return TOKEN_ADD_COLUMN; }
        ('ALTER' | 'CHANGE') _ 'COLUMN' / end        { return TOKEN_ALTER_COLUMN; }
        'DROP' columns / end                         { return TOKEN_DROP_COLUMN; }
        'RENAME' _ 'COLUMN' / end                    { return TOKEN_RENAME_COLUMN; }
        'SET' properties / end                       { return TOKEN_SET_PROPERTIES; }
        'UNSET' properties / end                     { return TOKEN_UNSET_PROPERTIES; }
        'ADD' partition_field / end                  { return TOKEN_ADD_PARTITION_FIELD; }
        'DROP' partition_field / end                 { return TOKEN_DROP_PARTITION_FIELD; }
        'REPLACE' partition_field / end              { return TOKEN_REPLACE_PARTITION_FIELD; }
        'WRITE' _ 'ORDERED' _ 'BY' / end             { return TOKEN_WRITE_ORDERED_BY; }
        'WRITE' _ 'LOCALLY' _ 'ORDERED' _ 'BY' / end { return TOKEN_WRITE_LOCALLY_ORDERED_BY; }
        'WRITE' _ 'UNORDERED' / end                  { return TOKEN_WRITE_UNORDERED; }
        'DROP' _ 'BRANCH' / _ (letter | "`")         { return TOKEN_DROP_BRANCH; }
        'DROP' _ 'TAG' / _ (letter | "`")            { return TOKEN_DROP_TAG; }
        'AS' _ 'OF' _ 'VERSION' / end                { return TOKEN_AT_VERSION; }
        'WITH' _ 'SNAPSHOT' _ 'RETENTION' / end      { return TOKEN_WITH_SNAPSHOT_RETENTION; }
        'NULLS' _ 'FIRST' / end                      { return TOKEN_ORDER_NULLS_FIRST; }
        'NULLS' _ 'LAST' / end                       { return TOKEN_ORDER_NULLS_LAST; }
        'NOT' _ 'ENFORCED' / end                     { return TOKEN_NOT_ENFORCED; }

        'ADD'       { return TOKEN_WORD_ADD; }
        'AFTER'     { return TOKEN_WORD_AFTER; }
        'ALTER'     { return TOKEN_WORD_ALTER; }
        'ASC'       { return TOKEN_WORD_ASC; }
        'BRANCH'    { return TOKEN_WORD_BRANCH; }
        'CREATE'    { return TOKEN_WORD_CREATE; }
        'DESC'      { return TOKEN_WORD_DESC; }
        'DROP'      { return TOKEN_WORD_DROP; }
        'FIRST'     { return TOKEN_WORD_FIRST; }
        'ILIKE'     { return TOKEN_WORD_ILIKE; }
        'MODIFY'    { return TOKEN_WORD_MODIFY; }
        'PURGE'     { return TOKEN_WORD_PURGE; }
        'RENAME'    { return TOKEN_WORD_RENAME; }
        'REPLACE'   { return TOKEN_WORD_REPLACE; }
        'RESET'     { return TOKEN_WORD_RESET; }
        'RETAIN'    { return TOKEN_WORD_RETAIN; }
        'SET'       { return TOKEN_WORD_SET; }
        'SNAPSHOTS' { return TOKEN_WORD_SNAPSHOTS; }
        'TAG'       { return TOKEN_WORD_TAG; }
        'TYPE'      { return TOKEN_WORD_TYPE; }
        word        { return NO_MATCH; }
        *           { return NO_MATCH; }
    */
}

// The keywords in the rest of a MERGE, UPDATE or DELETE, outside any parentheses or CASE.
static int scan_edit(Lexer *lexer, Marks *marks) {
    /*!re2c
        not_matched = 'WHEN' _ 'NOT' _ 'MATCHED';

        'WHEN' _ 'MATCHED' / end                 { return TOKEN_WHEN_MATCHED; }
        not_matched (_ 'BY' _ 'TARGET')? / end   { return TOKEN_WHEN_NOT_MATCHED; }
        not_matched _ 'BY' _ 'SOURCE' / end      { return TOKEN_WHEN_NOT_MATCHED_BY_SOURCE; }
        'USING'  { return TOKEN_USING; }
        'SET'    { return TOKEN_SET; }
        'UPDATE' { return TOKEN_UPDATE; }
        'DELETE' { return TOKEN_DELETE; }
        'INSERT' { return TOKEN_INSERT; }
        word     { return NO_MATCH; }
        *        { return NO_MATCH; }
    */
}

// What MATCH_RECOGNIZE has of its own, outside any further parentheses or CASE.
static int scan_match(Lexer *lexer, Marks *marks) {
    /*!re2c
        'MEASURES'                                  { return TOKEN_MEASURES; }
        ('RUNNING' | 'FINAL') / _ word call         { return TOKEN_RUNNING_OR_FINAL; }
        'ONE' _ 'ROW' _ 'PER' _ 'MATCH' / end       { return TOKEN_ONE_ROW_PER_MATCH; }
        'ALL' _ 'ROWS' _ 'PER' _ 'MATCH' / end      { return TOKEN_ALL_ROWS_PER_MATCH; }
        'AFTER' _ 'MATCH' _ 'SKIP' / end            { return TOKEN_AFTER_MATCH_SKIP; }
        'PAST' _ 'LAST' _ 'ROW' / end               { return TOKEN_PAST_LAST_ROW; }
        'TO' _ 'NEXT' _ 'ROW' / end                 { return TOKEN_TO_NEXT_ROW; }
        'TO' _ 'FIRST' / end                        { return TOKEN_TO_FIRST; }
        'TO' _ 'LAST' / end                         { return TOKEN_TO_LAST; }
        'PATTERN' / call                            { return TOKEN_PATTERN; }
        'WITHIN' / _ 'INTERVAL'                     { return TOKEN_WITHIN; }
        'SUBSET' / _ (word | quoted_name) _? "="    { return TOKEN_SUBSET; }
        'DEFINE'                                    { return TOKEN_DEFINE; }
        word                                        { return NO_MATCH; }
        *                                           { return NO_MATCH; }
    */
}

// And inside them.
static int scan_pattern(Lexer *lexer, Marks *marks) {
    /*!re2c
        'PERMUTE' / call { return TOKEN_PERMUTE; }
        "{-"             { return TOKEN_EXCLUSION; }
        "^" | "$"        { return TOKEN_ANCHOR; }
        [{}?|]           { return lexer->script->text.data[marks->start]; }
        word | "||"      { return NO_MATCH; }
        *                { return NO_MATCH; }
    */
}

static int scan_field(Lexer *lexer, Marks *marks) {
    /*!re2c
        word { return TOKEN_WORD; }
        *    { return NO_MATCH; }
    */
}

static int scan_test(Lexer *lexer, Marks *marks) {
    /*!re2c
        'UNKNOWN' / end          { return TOKEN_UNKNOWN; }
        'JSON' / end             { return TOKEN_JSON; }
        'JSON' _ 'VALUE' / end   { return TOKEN_JSON; }
        'JSON' _ 'OBJECT' / end  { return TOKEN_JSON_OBJECT_TEST; }
        'JSON' _ 'ARRAY' / end   { return TOKEN_JSON_ARRAY_TEST; }
        'JSON' _ 'SCALAR' / end  { return TOKEN_JSON_SCALAR_TEST; }
        *                        { return NO_MATCH; }
    */
}

static int scan_setting_key(Lexer *lexer, Marks *marks) {
    /*!re2c
        [A-Za-z0-9_] [A-Za-z0-9_.\-]* { return TOKEN_BARE_TEXT; }
        *                             { return NO_MATCH; }
    */
}

// A bare value may hold single spaces, as "10 s" does, and ends with its line.
static int scan_setting_value(Lexer *lexer, Marks *marks) {
    /*!re2c
        bare = [^ \t\r\n;\x00];
        (bare \ ['"]) bare* (" " (bare \ [-/]) bare*)* { return TOKEN_BARE_TEXT; }
        *                                              { return NO_MATCH; }
    */
}

static int scan_body(Lexer *lexer, Marks *marks) {
    /*!re2c
        // Reserved words.
        'ALL'       { return TOKEN_ALL; }
        'AND'       { return TOKEN_AND; }
        'AS'        { return TOKEN_AS; }
        'BETWEEN'   { return TOKEN_BETWEEN; }
        'BOTH'      { return TOKEN_BOTH; }
        'CASE'      { return TOKEN_CASE; }
        'DISTINCT'  { return TOKEN_DISTINCT; }
        'ELSE'      { return TOKEN_ELSE; }
        'END'       { return TOKEN_END; }
        'EXCEPT'    { return TOKEN_EXCEPT; }
        'FALSE'     { return TOKEN_FALSE; }
        'FOR'       { return TOKEN_FOR; }
        'FROM'      { return TOKEN_FROM; }
        'HAVING'    { return TOKEN_HAVING; }
        'IN'        { return TOKEN_IN; }
        'INTERSECT' { return TOKEN_INTERSECT; }
        'IS'        { return TOKEN_IS; }
        'JOIN'      { return TOKEN_JOIN; }
        'LATERAL'   { return TOKEN_LATERAL; }
        'LEADING'   { return TOKEN_LEADING; }
        'LIKE'      { return TOKEN_LIKE; }
        'NOT'       { return TOKEN_NOT; }
        'NULL'      { return TOKEN_NULL; }
        'ON'        { return TOKEN_ON; }
        'OR'        { return TOKEN_OR; }
        'QUALIFY'   { return TOKEN_QUALIFY; }
        'SELECT'    { return TOKEN_SELECT; }
        'TABLE'     { return TOKEN_TABLE; }
        'THEN'      { return TOKEN_THEN; }
        'TO'        { return TOKEN_TO; }
        'TRAILING'  { return TOKEN_TRAILING; }
        'TRUE'      { return TOKEN_TRUE; }
        'UNION'     { return TOKEN_UNION; }
        'VALUES'    { return TOKEN_VALUES; }
        'WHEN'      { return TOKEN_WHEN; }
        'WHERE'     { return TOKEN_WHERE; }
        'WITH'      { return TOKEN_WITH; }

        // Keywords that the grammar also takes as names.
        'ARRAY'      { return TOKEN_ARRAY; }
        'ASC'        { return TOKEN_ASC; }
        'CASCADE'    { return TOKEN_CASCADE; }
        'COMMENT'    { return TOKEN_COMMENT; }
        'DEFAULT'    { return TOKEN_DEFAULT; }
        'DESC'       { return TOKEN_DESC; }
        'ESCAPE'     { return TOKEN_ESCAPE; }
        'EXCLUDE'    { return TOKEN_EXCLUDE; }
        'FOLLOWING'  { return TOKEN_FOLLOWING; }
        'GROUPS'     { return TOKEN_GROUPS; }
        'MAP'        { return TOKEN_MAP; }
        'METADATA'   { return TOKEN_METADATA; }
        'MULTISET'   { return TOKEN_MULTISET; }
        'OVER'       { return TOKEN_OVER; }
        'PLACING'    { return TOKEN_PLACING; }
        'PRECEDING'  { return TOKEN_PRECEDING; }
        'RANGE'      { return TOKEN_RANGE; }
        'RESTRICT'   { return TOKEN_RESTRICT; }
        'RETURNING'  { return TOKEN_RETURNING; }
        'ROW'        { return TOKEN_ROW; }
        'ROWS'       { return TOKEN_ROWS; }
        'VALUE'      { return TOKEN_VALUE; }
        'VIRTUAL'    { return TOKEN_VIRTUAL; }

        // Keywords by virtue of what follows them.
        'ARRAY' / _? "["           { return TOKEN_ARRAY_CONSTRUCTOR; }
        'MAP' / _? "["             { return TOKEN_MAP_CONSTRUCTOR; }
        'CAST' / call              { return TOKEN_CAST; }
        'TRY_CAST' / call          { return TOKEN_TRY_CAST; }
        'EXISTS' / call            { return TOKEN_EXISTS; }
        'EXTRACT' / call           { return TOKEN_EXTRACT; }
        'JSON_ARRAY' / call        { return TOKEN_JSON_ARRAY; }
        'JSON_OBJECT' / call       { return TOKEN_JSON_OBJECT; }
        'JSON_EXISTS' / call       { return TOKEN_JSON_EXISTS; }
        'JSON_QUERY' / call        { return TOKEN_JSON_QUERY; }
        'JSON_VALUE' / call        { return TOKEN_JSON_VALUE; }
        'MATCH_RECOGNIZE' / call   { return TOKEN_MATCH_RECOGNIZE; }
        'OVERLAY' / call           { return TOKEN_OVERLAY; }
        'PARTITION' / call         { return TOKEN_PARTITION; }
        'POSITION' / call          { return TOKEN_POSITION; }
        'TABLESAMPLE' / call       { return TOKEN_TABLESAMPLE; }
        'TRIM' / call              { return TOKEN_TRIM; }
        'UNIQUE' / call            { return TOKEN_UNIQUE; }
        'UNNEST' / call            { return TOKEN_UNNEST; }
        'USING' / call             { return TOKEN_USING; }
        ('ANY' | 'SOME') / call    { return TOKEN_ANY; }
        ('SUBSTRING' | 'SUBSTR') / call          { return TOKEN_SUBSTRING; }
        ('FLOOR' | 'CEIL' | 'CEILING') / call    { return TOKEN_ROUNDING; }
        ('TIMESTAMPADD' | 'TIMESTAMPDIFF') / call { return TOKEN_UNIT_FUNCTION; }
        ('JSON_ARRAYAGG' | 'JSON_OBJECTAGG') / call { return TOKEN_JSON_AGGREGATE; }
        'FILTER' / call _? 'WHERE' end           { return TOKEN_FILTER; }
        'LIMIT' / _ (digit | 'ALL' end)          { return TOKEN_LIMIT; }
        'OFFSET' / _ digit                       { return TOKEN_OFFSET; }
        'NATURAL' / _ ('JOIN' | 'INNER' | 'LEFT' | 'RIGHT' | 'FULL') end { return TOKEN_NATURAL; }
        'WINDOW' / _ (word | quoted_name) _ 'AS' end { return TOKEN_WINDOW; }
        'INTERVAL' / _? ([+-] _?)? "'" | _ digit { return TOKEN_INTERVAL; }
        'INTERVAL' / _ ('YEAR' | 'MONTH' | 'DAY' | 'HOUR' | 'MINUTE' | 'SECOND') end
            { return TOKEN_INTERVAL_TYPE; }
        ('DATE' | 'TIME' | 'TIMESTAMP') / _? "'" { return TOKEN_TEMPORAL; }
        'KEY' / _? "'" | _ (word | quoted_name) _ 'VALUE' end { return TOKEN_KEY; }
        'CONSTRAINT' / _ (word | quoted_name) _ ('PRIMARY' _ 'KEY' | 'UNIQUE') end
            { return TOKEN_CONSTRAINT; }

        // Phrases.
        'IF' _ 'EXISTS' / end                    { return TOKEN_IF_EXISTS; }
        'IF' _ 'NOT' _ 'EXISTS' / end            { return TOKEN_IF_NOT_EXISTS; }
        'PRIMARY' _ 'KEY' / end                  { return TOKEN_PRIMARY_KEY; }
        'NOT' _ 'ENFORCED' / _? [,)] | _ 'COMMENT' { return TOKEN_NOT_ENFORCED; }
        'WATERMARK' _ 'FOR' / end                { return TOKEN_WATERMARK_FOR; }
        'PARTITIONED' _ 'BY' / end               { return TOKEN_PARTITIONED_BY; }
        'DISTRIBUTED' _ ('BY' | 'INTO') / end    { return TOKEN_DISTRIBUTED; }
        ('CHAR' | 'CHARACTER') _ 'VARYING' / end { return TOKEN_CHARACTER_VARYING; }
        'DOUBLE' _ 'PRECISION' / end             { return TOKEN_DOUBLE_PRECISION; }
        'WITH' _ 'LOCAL' _ 'TIME' _ 'ZONE' / end { return TOKEN_WITH_LOCAL_TIME_ZONE; }
        'WITH' _ 'TIME' _ 'ZONE' / end           { return TOKEN_WITH_TIME_ZONE; }
        'WITHOUT' _ 'TIME' _ 'ZONE' / end        { return TOKEN_WITHOUT_TIME_ZONE; }
        'WITH' _ 'ORDINALITY' / end              { return TOKEN_WITH_ORDINALITY; }
        'WITH' _ 'RECURSIVE' / _ (word | quoted_name) (call | _ 'AS' end)
            { return TOKEN_WITH_RECURSIVE; }
        'GROUP' _ 'BY' / end                     { return TOKEN_GROUP_BY; }
        'ORDER' _ 'BY' / end                     { return TOKEN_ORDER_BY; }
        'GROUPING' _ 'SETS' / call               { return TOKEN_GROUPING_SETS; }
        'NULLS' _ 'FIRST' / end                  { return TOKEN_NULLS_FIRST; }
        'NULLS' _ 'LAST' / end                   { return TOKEN_NULLS_LAST; }
        'FETCH' _ ('FIRST' | 'NEXT') / end       { return TOKEN_FETCH; }
        'ROW' 'S'? _ 'ONLY' / end                { return TOKEN_ROWS_ONLY; }
        'ROW' 'S'? _ 'WITH' _ 'TIES' / end       { return TOKEN_ROWS_WITH_TIES; }
        'PARTITION' _ 'BY' / end                 { return TOKEN_PARTITION_BY; }
        'CURRENT' _ 'ROW' / end                  { return TOKEN_CURRENT_ROW; }
        'UNBOUNDED' _ 'PRECEDING' / end          { return TOKEN_UNBOUNDED_PRECEDING; }
        'UNBOUNDED' _ 'FOLLOWING' / end          { return TOKEN_UNBOUNDED_FOLLOWING; }
        null_treatment = ('IGNORE' | 'RESPECT') _ 'NULLS';
        null_treatment / _? ")"                  { return TOKEN_INNER_NULL_TREATMENT; }
        null_treatment / end                     { return TOKEN_NULL_TREATMENT; }
        'WITHIN' _ 'GROUP' / end                 { return TOKEN_WITHIN_GROUP; }
        ('FOR' _)? ('SYSTEM_TIME' | 'TIMESTAMP') _ 'AS' _ 'OF' / end { return TOKEN_TIME_AS_OF; }
        ('FOR' _)? 'SYSTEM_'? 'VERSION' _ 'AS' _ 'OF' / end { return TOKEN_VERSION_AS_OF; }
        'CROSS' _ 'JOIN' / end                   { return TOKEN_CROSS_JOIN; }
        'INNER' _ 'JOIN' / end                   { return TOKEN_JOIN; }
        'LEFT' (_ 'OUTER')? _ 'JOIN' / end       { return TOKEN_LEFT_JOIN; }
        'RIGHT' (_ 'OUTER')? _ 'JOIN' / end      { return TOKEN_RIGHT_JOIN; }
        'FULL' (_ 'OUTER')? _ 'JOIN' / end       { return TOKEN_FULL_JOIN; }
        ('LEFT' _)? 'SEMI' _ 'JOIN' / end        { return TOKEN_SEMI_JOIN; }
        ('LEFT' _)? 'ANTI' _ 'JOIN' / end        { return TOKEN_ANTI_JOIN; }
        // Without this, the first word would pass for an alias, and the join for an inner one.
        ('OUTER' | 'ASOF' (_ 'LEFT')? | 'POSITIONAL' | 'RIGHT' _ ('SEMI' | 'ANTI')) _ 'JOIN' / end
            { return TOKEN_OTHER_JOIN; }
        'LATERAL' _ 'VIEW' / end                 { return TOKEN_LATERAL_VIEW; }
        'IS' _ 'NOT' / end                       { return TOKEN_IS_NOT; }
        'SIMILAR' _ 'TO' / end                   { return TOKEN_SIMILAR_TO; }
        'BETWEEN' _ 'ASYMMETRIC' / end           { return TOKEN_BETWEEN; }
        'BETWEEN' _ 'SYMMETRIC' / end            { return TOKEN_BETWEEN_SYMMETRIC; }
        'NULL' _ 'ON' _ 'NULL' / end             { return TOKEN_NULL_ON_NULL; }
        'ABSENT' _ 'ON' _ 'NULL' / end           { return TOKEN_ABSENT_ON_NULL; }
        'ON' _ 'EMPTY' / end                     { return TOKEN_ON_EMPTY; }
        'ON' _ 'ERROR' / end                     { return TOKEN_ON_ERROR; }
        'ERROR' / _ 'ON' _ ('EMPTY' | 'ERROR') end { return TOKEN_ERROR; }
        'UNKNOWN' / _ 'ON' _ 'ERROR' end         { return TOKEN_UNKNOWN; }
        'EMPTY' _ 'ARRAY' / _ 'ON' end           { return TOKEN_EMPTY_ARRAY; }
        'EMPTY' _ 'OBJECT' / _ 'ON' end          { return TOKEN_EMPTY_OBJECT; }
        wrapper = (_ 'ARRAY')? _ 'WRAPPER';
        'WITHOUT' wrapper / end                  { return TOKEN_WITHOUT_WRAPPER; }
        'WITH' _ 'CONDITIONAL' wrapper / end     { return TOKEN_CONDITIONAL_WRAPPER; }
        'WITH' (_ 'UNCONDITIONAL')? wrapper / end { return TOKEN_UNCONDITIONAL_WRAPPER; }

        word         { return TOKEN_WORD; }
        quoted_name  { return TOKEN_QUOTED_NAME; }
        number       { return TOKEN_NUMBER; }
        ('U&')? string { return TOKEN_STRING; }
        'X' string   { return TOKEN_BINARY_STRING; }

        "<>" | "!="  { return TOKEN_NOT_EQUAL; }
        "<=>"        { return TOKEN_NULL_SAFE_EQUAL; }
        "<="         { return TOKEN_LESS_OR_EQUAL; }
        ">="         { return TOKEN_GREATER_OR_EQUAL; }
        "||"         { return TOKEN_CONCATENATE; }
        "=>"         { return TOKEN_ARROW; }
        "/*+"        { lexer->in_hint = true; return TOKEN_HINT_START; }
        "*/" {
            if (lexer->in_hint) {
                lexer->in_hint = false;
                return TOKEN_HINT_END;
            }
            lexer->at--;
            return '*';
        }
        [-+*/%=<>()[\],.;:] { return lexer->script->text.data[marks->start]; }

        // Without this, 1st would be the number 1 with the alias st.
        number word {
            return fail(lexer, "a name cannot start with a digit",
                        "Put the name in backticks, or a space after the number.");
        }
        "'"  { return fail(lexer, "this string has no closing quote", NULL); }
        "`"  { return fail(lexer, "this name has no closing backtick", NULL); }
        "/*" { return fail(lexer, "this comment has no closing */", NULL); }
        ["] | "\xE2\x80" [\x98\x99\x9C\x9D] {
            return fail(lexer, "SQL does not use this kind of quote",
                        "Write a string as 'text' and a name as `name`.");
        }
        "==" { return fail(lexer, "there is no operator ==", "Compare with a single =."); }
        "::" { return fail(lexer, "there is no operator ::", "Write CAST(value AS type)."); }
        "\xFF\xFE" | "\xFE\xFF" {
            return fail(lexer, "the script is saved as UTF-16", "Save it as UTF-8.");
        }
        [\xC2-\xF4] [\x80-\xBF]+ { return fail(lexer, "unexpected character", NULL); }
        *                        { return fail(lexer, "unexpected character", NULL); }
    */
}

static int scan(Lexer *lexer, Marks *marks) {
    skip_blanks(lexer, marks);
    if (lexer->at >= lexer->script->text.length) return TOKEN_END_OF_SCRIPT;

    int kind = NO_MATCH;
    switch (lexer->mode) {
    case LEXER_HEAD: kind = scan_head(lexer, marks); break;
    case LEXER_SUBJECT: kind = scan_subject(lexer, marks); break;
    case LEXER_FIELD: kind = scan_field(lexer, marks); break;
    case LEXER_TEST: kind = scan_test(lexer, marks); break;
    case LEXER_SETTING_KEY: kind = scan_setting_key(lexer, marks); break;
    case LEXER_SETTING_VALUE: kind = scan_setting_value(lexer, marks); break;
    case LEXER_SETTING_SIGN:
    case LEXER_BODY: break;
    }
    if (kind != NO_MATCH) return kind;
    lexer->at = marks->start;
    if (lexer->in_clauses) kind = scan_clause(lexer, marks);
    if (lexer->in_edit && lexer->nesting == 0) kind = scan_edit(lexer, marks);
    if (lexer->match_nesting > 0 && kind == NO_MATCH) {
        lexer->at = marks->start;
        kind = (lexer->nesting == lexer->match_nesting ? scan_match : scan_pattern)(lexer, marks);
    }
    if (kind != NO_MATCH) return kind;
    lexer->at = marks->start;
    return scan_body(lexer, marks);
}

static LexerMode mode_after(LexerMode mode, int kind) {
    switch (kind) {
    case ';':
    case TOKEN_CREATE:
    case TOKEN_OR_REPLACE:
    case TOKEN_TEMPORARY:
    case TOKEN_DROP:
    case TOKEN_ALTER:
    case TOKEN_USE:
    case TOKEN_EXPLAIN:
    case TOKEN_EXPLAIN_ANALYZE:
    case TOKEN_EXECUTE:
    case TOKEN_STATEMENT_SET_BEGIN:
    case TOKEN_INSERT: return LEXER_HEAD;
    case TOKEN_SHOW: return LEXER_SUBJECT;
    case '.': return LEXER_FIELD;
    case TOKEN_IS:
    case TOKEN_IS_NOT: return LEXER_TEST;
    case TOKEN_SET:
    case TOKEN_RESET: return LEXER_SETTING_KEY;
    case '=': return mode == LEXER_SETTING_SIGN ? LEXER_SETTING_VALUE : LEXER_BODY;
    default: return mode == LEXER_SETTING_KEY ? LEXER_SETTING_SIGN : LEXER_BODY;
    }
}

// An edit may follow WITH tables, so each of those is followed by what could be a statement's head.
static void move_past(Lexer *lexer, int kind) {
    bool at_head = lexer->mode == LEXER_HEAD;
    lexer->mode = lexer->in_edit && kind == TOKEN_SET ? LEXER_BODY : mode_after(lexer->mode, kind);
    lexer->nesting += (kind == '(' || kind == TOKEN_CASE) - (kind == ')' || kind == TOKEN_END);
    if (lexer->nesting < lexer->match_nesting) lexer->match_nesting = 0;
    if (kind == TOKEN_MATCH_RECOGNIZE) lexer->match_nesting = lexer->nesting + 1;
    if (at_head) lexer->in_with = kind == TOKEN_WITH || kind == TOKEN_AS || kind == ',';
    if (lexer->in_with && lexer->nesting == 0 && kind == ')') lexer->mode = LEXER_HEAD;

    lexer->in_clauses |= kind == TOKEN_ALTER || kind == TOKEN_DROP || kind == TOKEN_SHOW;
    lexer->in_edit |= kind == TOKEN_MERGE_INTO || kind == TOKEN_UPDATE || kind == TOKEN_DELETE_FROM;
    if (kind != ';') return;
    lexer->in_clauses = lexer->in_edit = lexer->in_with = false;
    lexer->nesting = 0;
}

Token lexer_next(Lexer *lexer) {
    Marks marks = {0};
    Token token = {.kind = scan(lexer, &marks)};
    token.span = (Span){lexer->script, marks.start, lexer->at};
    move_past(lexer, token.kind);

    bool is_punctuation = token.kind < TOKEN_GRAMMAR_error;
    if (!is_punctuation && token.kind != TOKEN_GRAMMAR_error) {
        Bytes written = {lexer->script->text.data + marks.start, lexer->at - marks.start};
        bool quoted = token.kind == TOKEN_STRING || token.kind == TOKEN_BINARY_STRING ||
                      token.kind == TOKEN_QUOTED_NAME;
        token.text = quoted ? quoted_text_decode(written, lexer->arena, lexer->err)
                            : arena_text(lexer->arena, written);
        bool is_text = quoted || token.kind == TOKEN_WORD || token.kind == TOKEN_BARE_TEXT;
        if (!token.text) {
            token.kind = TOKEN_GRAMMAR_error;
        } else if (is_text && !utf8_is_valid(bytes_of(token.text))) {
            token.kind = fail(lexer, "this text is not valid UTF-8", "Save the script as UTF-8.");
        }
    }
    if (token.kind == TOKEN_GRAMMAR_error) error_fill_excerpt(lexer->err, token.span);
    return token;
}
