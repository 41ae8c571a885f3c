// tables.y: table definitions, options, hints and types.

%type <const char *> text option_value metadata_key field_comment;
%type <bool> virtual;
%type <Identifier> like_feature;
%type <Property> option;
%type <Properties> option_list options hints select_hints any_hints hint_list hint_arguments hint_argument_list;
%type <TableColumn> column;
%type <SyntaxType> type base_type simple_type;
%type <SyntaxFields> fields;
%type <TypeParameters> type_parameters;

// CREATE TABLE ----------------------------------------------------------------------------------

create_table:
    table_definition { if (STATEMENT.or_replace) REFUSE(@1, "REPLACE TABLE without AS"); }
  ;

create_table_as: table_definition AS query { STATEMENT.query = $3; } ;

table_definition:
    table_head table_clauses
  | table_head '(' table_elements trailing_comma ')' table_clauses
  ;

table_head:
    CREATE or_replace temporary TABLE if_not_exists table_name { STATEMENT.name = $6; }
  | REPLACE_TABLE table_name
      { STATEMENT.name = $2; STATEMENT.or_replace = STATEMENT.must_exist = true; }
  ;

table_elements:
    table_element
  | table_elements ',' table_element
  ;

table_element:
    column comment { $1.field.comment = $2; PUSH(TABLE.columns, $1); }
  | column constraint_name PRIMARY_KEY enforcement comment
      {
          CHECK(syntax_clause(parser, CLAUSE_PRIMARY_KEY, @3));
          PUSH(TABLE.primary_key, (Identifier){$1.field.name, $1.span});
          $1.field.comment = $5;
          PUSH(TABLE.columns, $1);
      }
  | column DEFAULT { REFUSE(@2, "a column's DEFAULT"); }
  | constraint_name PRIMARY_KEY name_list enforcement
      { CHECK(syntax_clause(parser, CLAUSE_PRIMARY_KEY, @2)); TABLE.primary_key = $3; }
  | constraint_name UNIQUE { REFUSE(@2, "UNIQUE"); }
  | WATERMARK_FOR name AS expression
      {
          CHECK(syntax_clause(parser, CLAUSE_WATERMARK, @1));
          TABLE.watermark = (TableWatermark){$2.text, $4, @2};
      }
  | like_clause
  ;

column:
    name type
      { $$ = (TableColumn){COLUMN_PHYSICAL, {$1.text, $2.type, $2.required}, .span = @1}; }
  | name type METADATA metadata_key virtual
      {
          $$ = (TableColumn){COLUMN_METADATA, {$1.text, $2.type, $2.required}, .span = @1,
                             .metadata_key = $4 ? $4 : $1.text, .is_virtual = $5};
      }
  | name AS expression
      { $$ = (TableColumn){COLUMN_COMPUTED, {$1.text}, .expression = $3, .span = @1}; }
  ;

metadata_key:    %empty { $$ = NULL; } | FROM STRING { $$ = $2; } ;
virtual:         %empty { $$ = false; } | VIRTUAL { $$ = true; } ;
constraint_name: %empty | CONSTRAINT name ;
enforcement:     %empty | NOT_ENFORCED ;
trailing_comma:  %empty | ',' ;

table_clauses:
    %empty
  | table_clauses table_clause
  ;

table_clause:
    COMMENT STRING   { CHECK(syntax_clause(parser, CLAUSE_COMMENT, @1)); STATEMENT.comment = $2; }
  | WITH option_list { CHECK(syntax_clause(parser, CLAUSE_OPTIONS, @1)); STATEMENT.options = $2; }
  | PARTITIONED_BY '(' expressions ')'
      { CHECK(syntax_clause(parser, CLAUSE_PARTITIONING, @1)); TABLE.partitioning = $3; }
  | like_clause
  | DISTRIBUTED { REFUSE(@1, "DISTRIBUTED BY"); }
  ;

like_clause:
    like_table
  | like_table '(' like_options ')'
  ;

like_table:
    LIKE table_name { CHECK(syntax_clause(parser, CLAUSE_LIKE, @1)); TABLE.like.table = $2; }
  ;

like_options:
    like_option
  | like_options trailing_comma like_option
  ;

like_option:  name like_feature { CHECK(syntax_like_option(parser, $1, $2)); } ;
like_feature: name | ALL { $$ = (Identifier){"ALL", @1}; } ;

// Options and hints -----------------------------------------------------------------------------

option_list:
    '(' ')'                        { EMPTY($$); }
  | '(' options trailing_comma ')' { $$ = $2; }
  ;

options:
    option             { EMPTY($$); CHECK(syntax_option(parser, &$$, $1)); }
  | options ',' option { $$ = $1; CHECK(syntax_option(parser, &$$, $3)); }
  ;

option:       STRING '=' option_value { $$ = (Property){$1, $3, @1}; } ;
option_value: STRING | NUMBER | TRUE { $$ = "true"; } | FALSE { $$ = "false"; } ;

hints: any_hints { $$ = $1; CHECK(syntax_place_hints(parser, &$$, false, @1)); } ;
select_hints: any_hints { $$ = $1; CHECK(syntax_place_hints(parser, &$$, true, @1)); } ;

// Gives what OPTIONS, STATE_TTL and LOOKUP hints say. The other hints only tune Flink.
any_hints:
    %empty                        { EMPTY($$); }
  | HINT_START hint_list HINT_END { $$ = $2; }
  ;

hint_list:
    name hint_arguments { EMPTY($$); CHECK(syntax_hint(parser, &$$, $1, &$2)); }
  | hint_list trailing_comma name hint_arguments
      { $$ = $1; CHECK(syntax_hint(parser, &$$, $3, &$4)); }
  ;

hint_arguments:
    %empty                           { EMPTY($$); }
  | '(' ')'                          { EMPTY($$); }
  | '(' hint_argument_list ')'       { $$ = $2; }
  ;

// An argument that is not a pair has a key and no value.
hint_argument_list:
    option                        { EMPTY($$); CHECK(syntax_option(parser, &$$, $1)); }
  | text                          { EMPTY($$); PUSH($$, (Property){$1, NULL, @1}); }
  | hint_argument_list ',' option { $$ = $1; CHECK(syntax_option(parser, &$$, $3)); }
  | hint_argument_list ',' text   { $$ = $1; PUSH($$, (Property){$3, NULL, @3}); }
  ;

text: word | STRING | NUMBER ;

// Types -----------------------------------------------------------------------------------------

type:
    base_type
  | type NOT NULL { $$ = $1; $$.required = true; }
  | type NULL     { $$ = $1; $$.required = false; }
  | type ARRAY    { CHECK(syntax_array_type(parser, $1, @$, &$$)); }
  | type MULTISET { CHECK(syntax_multiset_type(parser, $1, @$, &$$)); }
  ;

base_type:
    simple_type
  | simple_type WITHOUT_TIME_ZONE    { $$ = $1; CHECK(syntax_zoned_type(parser, false, @2, &$$)); }
  | simple_type WITH_LOCAL_TIME_ZONE { $$ = $1; CHECK(syntax_zoned_type(parser, true, @2, &$$)); }
  | simple_type WITH_TIME_ZONE       { REFUSE(@2, "WITH TIME ZONE, unlike WITH LOCAL TIME ZONE,"); }
  | INTERVAL_TYPE WORD type_parameters last_unit { $$ = syntax_interval_type($2); }
  | ARRAY '<' type '>'               { CHECK(syntax_array_type(parser, $3, @$, &$$)); }
  | MAP '<' type ',' type '>'        { CHECK(syntax_map_type(parser, $3, $5, @$, &$$)); }
  | ROW '<' fields '>'               { CHECK(syntax_row_type(parser, &$3, @$, &$$)); }
  | ROW '(' fields ')'               { CHECK(syntax_row_type(parser, &$3, @$, &$$)); }
  | MULTISET '<' type '>'            { CHECK(syntax_multiset_type(parser, $3, @$, &$$)); }
  ;

simple_type:
    WORD type_parameters { CHECK(syntax_simple_type(parser, $1, $2, @$, &$$)); }
  | WORD '<'             { CHECK(syntax_wrong_container(parser, $1, @1)); }
  | TEMPORAL             { CHECK(syntax_simple_type(parser, $1, (TypeParameters){0}, @$, &$$)); }
  | DOUBLE_PRECISION     { $$ = (SyntaxType){type_of(TYPE_DOUBLE)}; }
  | CHARACTER_VARYING type_parameters { CHECK(syntax_simple_type(parser, "VARCHAR", $2, @$, &$$)); }
  ;

type_parameters:
    %empty                    { $$ = (TypeParameters){0}; }
  | '(' NUMBER ')'            { $$ = (TypeParameters){$2}; }
  | '(' NUMBER ',' NUMBER ')' { $$ = (TypeParameters){$2, $4}; }
  ;

fields:
    word type field_comment            { EMPTY($$); syntax_add_field(parser, &$$, $1, $2, $3); }
  | fields ',' word type field_comment { $$ = $1; syntax_add_field(parser, &$$, $3, $4, $5); }
  ;

field_comment: comment | STRING ;
