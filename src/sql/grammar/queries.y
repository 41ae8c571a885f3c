// queries.y: SELECT and what combines with it.

%type <bool> ordinality select_quantifier set_quantifier descending;
%type <AstQuery *> query open_query closed_query ordered_query query_body open_body;
%type <CommonTables> common_tables;
%type <Ordering> ordering row_limits;
%type <SortItem> sort_item;
%type <SortItems> order_clause sort_items;
%type <SelectItem> select_item;
%type <SelectItems> select_items;
%type <Identifier> column_alias;
%type <Alias> table_alias;
%type <AstFrom *> from_clause from_list joined_table table_reference table_primary named_table;
%type <AstJoin> join_condition;
%type <JoinKind> join_kind;
%type <AstExpr *> where_clause having_clause qualify_clause grouping_element limit offset row_count;
%type <AstExprs> group_clause grouping_elements;
%type <AstWindows> window_clause named_windows;
%type <AstWindow> window;
%type <Identifier> base_window;
%type <AstExprs> window_partition;
%type <AstFrame> frame frame_extent;
%type <AstBound> frame_bound;

// A query in parentheses is "closed". Telling it from the rest lets ((SELECT 1)) be one subquery,
// and not also an expression in parentheses.
query: open_query | closed_query ;

closed_query:
    '(' open_query ')'   { $$ = $2; }
  | '(' closed_query ')' { $$ = $2; }
  ;

open_query:
    open_body
  | ordered_query
  | WITH common_tables query_body    { $$ = QUERY(QUERY_WITH, @$, .with = {$2, $3}); }
  | WITH common_tables ordered_query { $$ = QUERY(QUERY_WITH, @$, .with = {$2, $3}); }
  | WITH_RECURSIVE                   { REFUSE(@1, "WITH RECURSIVE"); }
  ;

common_tables:
    name optional_name_list AS closed_query
      { EMPTY($$); PUSH($$, (CommonTable){{$1, $2}, $4}); }
  | common_tables ',' name optional_name_list AS closed_query
      { $$ = $1; PUSH($$, (CommonTable){{$3, $4}, $6}); }
  ;

query_body: open_body | closed_query ;

open_body:
    SELECT select_hints select_quantifier select_items from_clause where_clause group_clause
    having_clause window_clause qualify_clause
      { $$ = QUERY(QUERY_SELECT, @$, .select = {$4, $5, $6, $7, $8, $9, $10, $3, .hints = $2}); }
  | VALUES expressions { $$ = QUERY(QUERY_VALUES, @$, .rows = $2); }
  | TABLE table_name
      { $$ = syntax_select_all(parser, FROM(FROM_TABLE, @2, .table = {$2}), @$); }
  | query_body UNION set_quantifier query_body
      { $$ = syntax_set(parser, SET_UNION, $3, $1, $4, @$); }
  | query_body EXCEPT set_quantifier query_body
      { $$ = syntax_set(parser, SET_EXCEPT, $3, $1, $4, @$); }
  | query_body INTERSECT set_quantifier query_body
      { $$ = syntax_set(parser, SET_INTERSECT, $3, $1, $4, @$); }
  ;

set_quantifier: %empty { $$ = false; } | DISTINCT { $$ = false; } | ALL { $$ = true; } ;

// ORDER BY and LIMIT ----------------------------------------------------------------------------

ordered_query: query_body ordering { $$ = syntax_ordered(parser, $1, $2, @$); } ;

ordering:
    ORDER_BY sort_items     { $$ = (Ordering){$2}; }
  | order_clause row_limits { $$ = $2; $$.keys = $1; }
  ;

order_clause: %empty { EMPTY($$); } | ORDER_BY sort_items { $$ = $2; } ;

sort_items:
    sort_item                { EMPTY($$); PUSH($$, $1); }
  | sort_items ',' sort_item { $$ = $1; PUSH($$, $3); }
  ;

sort_item:
    expression descending             { $$ = (SortItem){$1, $2, !$2}; }
  | expression descending NULLS_FIRST { $$ = (SortItem){$1, $2, true}; }
  | expression descending NULLS_LAST  { $$ = (SortItem){$1, $2, false}; }
  ;

descending: %empty { $$ = false; } | ASC { $$ = false; } | DESC { $$ = true; } ;

row_limits:
    limit        { $$ = (Ordering){.limit = $1}; }
  | offset       { $$ = (Ordering){.offset = $1}; }
  | limit offset { $$ = (Ordering){.limit = $1, .offset = $2}; }
  | offset limit { $$ = (Ordering){.limit = $2, .offset = $1}; }
  ;

limit:
    LIMIT row_count           { $$ = $2; }
  | LIMIT ALL                 { $$ = NULL; }
  | FETCH row_count rows_only { $$ = $2; }
  | FETCH rows_only           { $$ = LEAF(AST_NUMBER, "1", @1); }
  ;

offset:
    OFFSET row_count      { $$ = $2; }
  | OFFSET row_count ROW  { $$ = $2; }
  | OFFSET row_count ROWS { $$ = $2; }
  ;

row_count: NUMBER { $$ = LEAF(AST_NUMBER, $1, @1); } ;
rows_only: ROWS_ONLY | ROWS_WITH_TIES { REFUSE(@1, "FETCH WITH TIES"); } ;

// The clauses of SELECT -------------------------------------------------------------------------

select_quantifier: %empty { $$ = false; } | ALL { $$ = false; } | DISTINCT { $$ = true; } ;

select_items:
    select_item                  { EMPTY($$); PUSH($$, $1); }
  | select_items ',' select_item { $$ = $1; PUSH($$, $3); }
  ;

select_item:
    expression column_alias { $$ = (SelectItem){$1, $2}; }
  | '*'                     { $$ = (SelectItem){LEAF(AST_STAR, NULL, @1)}; }
  | postfix '.' '*'         { $$ = (SelectItem){syntax_wrap(parser, AST_STAR, NULL, $1, @$)}; }
  ;

column_alias:   %empty { EMPTY($$); } | bare_name | AS name { $$ = $2; } ;
from_clause:    %empty { $$ = NULL; } | FROM from_list { $$ = $2; } ;
where_clause:   %empty { $$ = NULL; } | WHERE expression { $$ = $2; } ;
having_clause:  %empty { $$ = NULL; } | HAVING expression { $$ = $2; } ;
qualify_clause: %empty { $$ = NULL; } | QUALIFY expression { $$ = $2; } ;

group_clause:
    %empty                     { EMPTY($$); }
  | GROUP_BY grouping_elements { $$ = $2; }
  | GROUP_BY ALL               { EMPTY($$); PUSH($$, LEAF(AST_STAR, NULL, @2)); }
  ;

grouping_elements:
    grouping_element                       { EMPTY($$); PUSH($$, $1); }
  | grouping_elements ',' grouping_element { $$ = $1; PUSH($$, $3); }
  ;

grouping_element:
    expression
  | '(' ')' { $$ = LEAF(AST_CALL, "ROW", @$); }
  | GROUPING_SETS '(' grouping_elements ')'
      { $$ = syntax_call_list(parser, "GROUPING SETS", NULL, $3, @$); }
  ;

// Windows ---------------------------------------------------------------------------------------

window_clause: %empty { EMPTY($$); } | WINDOW named_windows { $$ = $2; } ;

named_windows:
    name AS window                   { $3.name = $1; EMPTY($$); PUSH($$, $3); }
  | named_windows ',' name AS window { $5.name = $3; $$ = $1; PUSH($$, $5); }
  ;

window:
    '(' base_window window_partition order_clause frame ')'
      { $$ = (AstWindow){.base = $2, .partition = $3, .order = $4, .frame = $5}; }
  ;

base_window:
    %empty      { EMPTY($$); }
  | WORD        { $$ = (Identifier){$1, @1}; }
  | QUOTED_NAME { $$ = (Identifier){$1, @1}; }
  ;

window_partition: %empty { EMPTY($$); } | PARTITION_BY expressions { $$ = $2; } ;

frame:
    %empty             { EMPTY($$); }
  | ROWS frame_extent  { $$ = $2; $$.span = @$; }
  | RANGE frame_extent { $$ = $2; $$.span = @$; $$.by_range = true; }
  | GROUPS             { REFUSE(@1, "a frame of GROUPS"); }
  | frame EXCLUDE      { REFUSE(@2, "a frame with EXCLUDE"); }
  ;

frame_extent:
    frame_bound                         { $$ = (AstFrame){$1, {FRAME_CURRENT}}; }
  | BETWEEN frame_bound AND frame_bound { $$ = (AstFrame){$2, $4}; }
  ;

frame_bound:
    CURRENT_ROW         { $$ = (AstBound){FRAME_CURRENT}; }
  | UNBOUNDED_PRECEDING { $$ = (AstBound){FRAME_PRECEDING}; }
  | UNBOUNDED_FOLLOWING { $$ = (AstBound){FRAME_FOLLOWING}; }
  | sum PRECEDING       { $$ = (AstBound){FRAME_PRECEDING, $1}; }
  | sum FOLLOWING       { $$ = (AstBound){FRAME_FOLLOWING, $1}; }
  ;

// FROM ------------------------------------------------------------------------------------------

from_list:
    table_reference
  | joined_table
  ;

// A comma is a CROSS JOIN, and binds as tightly.
joined_table:
    from_list ',' table_reference        { $$ = FROM(FROM_JOIN, @2, .join = {$1, $3}); }
  | from_list CROSS_JOIN table_reference { $$ = FROM(FROM_JOIN, @2, .join = {$1, $3}); }
  | from_list join_kind table_reference join_condition
      { CHECK($$ = syntax_join(parser, (AstJoin){$1, $3, $2, $4.condition, $4.shared}, @2)); }
  | from_list NATURAL join_kind table_reference
      { $$ = FROM(FROM_JOIN, @2, .join = {$1, $4, $3, .natural = true}); }
  | from_list OTHER_JOIN   { REFUSE(@2, $2); }
  | from_list LATERAL_VIEW { REFUSE(@2, "LATERAL VIEW, unlike CROSS JOIN UNNEST,"); }
  ;

join_kind:
    JOIN       { $$ = JOIN_INNER; } | LEFT_JOIN { $$ = JOIN_LEFT; }
  | RIGHT_JOIN { $$ = JOIN_RIGHT; } | FULL_JOIN { $$ = JOIN_FULL; }
  | SEMI_JOIN  { $$ = JOIN_SEMI; }  | ANTI_JOIN { $$ = JOIN_ANTI; }
  ;

join_condition:
    %empty          { EMPTY($$); }
  | ON expression   { $$ = (AstJoin){.condition = $2}; }
  | USING name_list { $$ = (AstJoin){.shared = $2}; }
  ;

table_reference:
    table_primary table_alias { $$ = $1; $$->alias = $2; }
  | table_primary table_alias MATCH_RECOGNIZE '(' match_clauses ')' table_alias
      { $1->alias = $2; $5->input = $1; $$ = FROM(FROM_MATCH, @3, $7, .match = $5); }
  | table_primary table_alias TABLESAMPLE     { REFUSE(@3, "TABLESAMPLE"); }
  | '(' joined_table ')'      { $$ = $2; }
  // Spark's inline table. Its AS tells the commas between rows from those between tables.
  | VALUES expressions AS name optional_name_list
      { $$ = FROM(FROM_QUERY, @$, {$4, $5}, .query = QUERY(QUERY_VALUES, @$, .rows = $2)); }
  ;

table_primary:
    named_table
  | named_table TIME_AS_OF sum    { $$ = $1; $$->table.time = $3; }
  | named_table VERSION_AS_OF sum { $$ = $1; $$->table.version = $3; }
  | closed_query                  { $$ = FROM(FROM_QUERY, @$, .query = $1); }
  | LATERAL closed_query          { $$ = FROM(FROM_LATERAL, @$, .query = $2); }
  | lateral UNNEST '(' expression ')' ordinality
      { $$ = FROM(FROM_UNNEST, @2, .unnest = {$4, $6}); }
  | lateral UNNEST '(' expression ',' { REFUSE(@5, "UNNEST of several collections"); }
  | table_function
  | TABLE '(' table_function ')'         { $$ = $3; }
  | LATERAL TABLE '(' table_function ')' { $$ = $4; }
  ;

named_table:
    table_name hints { $$ = FROM(FROM_TABLE, @1, .table = {$1, $2}); }
  | STRING hints     { $$ = FROM(FROM_TABLE, @1, .table = {.hints = $2, .path = $1}); }
  ;

lateral:    %empty | LATERAL ;
ordinality: %empty { $$ = false; } | WITH_ORDINALITY { $$ = true; } ;

table_alias:
    %empty                       { EMPTY($$); }
  | bare_name optional_name_list { $$ = (Alias){$1, $2}; }
  | AS name optional_name_list   { $$ = (Alias){$2, $3}; }
  ;
