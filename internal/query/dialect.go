package query

import (
	"slices"
	"strings"
)

// Dialect is a kind of database.
type Dialect uint8

// The dialects.
const (
	ASE Dialect = iota
	SQLAnywhere
	Postgres
	SQLite
)

// rules say how a dialect is written, and what it may not hold.
type rules struct {
	nestedComments, slashComments     bool
	brackets, backticks, dollarQuotes bool
	// backslashes is set if some strings, or some settings, give them a meaning.
	backslashes bool
	// stringNames is set if a string is taken for a name where only a name fits.
	stringNames bool
	// batches is set if statements need nothing between them, as in T-SQL.
	batches bool
	// symbols are those beyond the common ones.
	symbols string

	// banned words, and phrases of two, are refused wherever they are not quoted.
	banned, phrases map[string]bool
	// functions, unless nil, are all that may be called. That is for a server with no
	// read-only transactions. methods may be called after a dot.
	functions, methods map[string]bool
	// harmful judges a name where functions is nil.
	harmful func(name string, called bool) bool
}

func (r *rules) quote(name string) string {
	if r.batches {
		return "[" + name + "]"
	}
	return `"` + name + `"`
}

func set(words string) map[string]bool {
	all := map[string]bool{}
	for _, w := range strings.Fields(words) {
		all[strings.ReplaceAll(w, "+", " ")] = true
	}
	return all
}

// batchWords start a statement, or make a SELECT write or lock, in both of SAP's servers.
const batchWords = `alter begin break checkpoint close commit connect continue create dbcc deallocate declare delete disconnect drop
	dump exec execute fetch goto grant holdlock insert into kill load lock merge open prepare print raiserror readtext
	reconfigure refresh release remove return revoke rollback save set setuser shutdown truncate update use waitfor while writetext `

const sharedFunctions = `abs acos ascii asin atan atn2 avg biginttohex cast ceiling char_length charindex coalesce col_length col_name
	compare convert cos cot count count_big datalength dateadd datediff datename datepart day db_id db_name degrees difference exp floor getdate
	hash hextobigint hextoint index_col inttohex isdate isnull isnumeric left len log log10 lower ltrim max min month newid nullif
	object_id object_name patindex pi power radians rand replicate reverse right round rtrim sign sin sortkey soundex space sqrt
	stddev stddev_pop stddev_samp str stuff substring sum suser_id suser_name tan tsequal upper user_id user_name var_pop var_samp variance year `

var dialects = [...]rules{
	ASE: {
		nestedComments: true, brackets: true, batches: true, symbols: "$",
		banned:  set(batchWords + "disk endtran exit if install mount online plan quiesce reorg shared syb_restree syb_terminate unmount"),
		phrases: set("at+isolation for+browse next+value transfer+table"),
		functions: set(sharedFunctions + `bintostr current_bigdatetime current_bigtime current_date current_time curunreservedpgs data_pages
			getutcdate hashbytes host_id host_name index_colorder index_name lockscheme object_owner_id octet_length pagesize partition_name proc_role
			reserved_pages role_id role_name row_count show_role square stdev stdevp str_replace strtobin to_unichar uhighsurr ulowsurr uscalar
			used_pages valid_name var varp`),
	},
	SQLAnywhere: {
		nestedComments: true, slashComments: true, brackets: true, backticks: true, backslashes: true, batches: true, symbols: "$:",
		banned: set(batchWords + `attach backup call comment detach forward install message nextval openstring openxml option passthrough remote reorganize
			repeatableread restore savepoint serializable start stop synchronize tablock tablockx trigger unload updlock validate xlock`),
		phrases: set("next+value"),
		functions: set(sharedFunctions + `atan2 base64_decode base64_encode bintohex bit_and bit_length bit_or bit_substr bit_xor byte_length
			byte_substr ceil connection_property contains corr csconvert cube cume_dist date dateformat datetime dayname days db_extended_property db_property
			dense_rank dow exprtype extract first_value greater grouping hextobin hour hours ifnull insertstr last_value lcase length lesser list locate
			median minute minutes mod monthname months now number octet_length percent_rank property quarter rank regexp_substr remainder repeat
			replace rollup row_number rowid second seconds sets similar string strtouuid substr switchoffset sysdatetimeoffset to_char to_nchar
			today todatetimeoffset trim truncate truncnum ucase unicode unistr uuidtostr varbit weeks years ymd`),
		methods: set("st_asbinary st_asgeojson st_astext st_geometrytype st_srid st_x st_y"),
	},
	Postgres: {
		nestedComments: true, dollarQuotes: true, backslashes: true, symbols: ":[]@#?",
		banned:  set("insert update delete merge into"),
		phrases: set("for+share key+share"),
		harmful: harmsPostgres,
	},
	SQLite: {
		brackets: true, backticks: true, stringNames: true,
		banned:  set("insert update delete into attach detach pragma vacuum"),
		harmful: harmsSQLite,
	},
}

var (
	postgresFunctions = set("set_config nextval setval loread lowrite ts_stat ts_rewrite connectby")
	postgresFamilies  = strings.Fields(`dblink crosstab query_to_xml cursor_to_xml table_to_xml schema_to_xml database_to_xml
		pg_terminate_ pg_cancel_ pg_read_ pg_ls_ pg_stat_file pg_file_ pg_advisory_ pg_try_advisory_
		pg_reload_ pg_rotate_ pg_promote pg_notify pg_switch_ pg_create_ pg_drop_ pg_copy_ pg_logical_ pg_stat_reset pg_backup_ pg_start_ pg_stop_
		pg_replication_origin_ pg_replication_slot_ pg_wal_replay_ pg_log_ pg_import_ pg_export_`)
	largeObjects = set("lo_close lo_creat lo_create lo_export lo_from_bytea lo_get lo_import lo_open lo_put lo_truncate lo_truncate64 lo_unlink")
	// These show the server's files, or what stands for a password.
	postgresSecrets = set("pg_authid pg_shadow pg_user_mapping pg_user_mappings pg_subscription pg_hba_file_rules pg_ident_file_mappings pg_file_settings")
	sqliteCatalog   = set(`pragma_table_info pragma_table_xinfo pragma_table_list pragma_index_list pragma_index_info pragma_index_xinfo pragma_foreign_key_list`)
)

// harmsPostgres knows what a read-only transaction lets through. The target also asks
// the server about each name in Statement.Calls.
func harmsPostgres(name string, called bool) bool {
	return postgresSecrets[name] || called && (postgresFunctions[name] || largeObjects[name] ||
		slices.ContainsFunc(postgresFamilies, func(prefix string) bool { return strings.HasPrefix(name, prefix) }))
}

func harmsSQLite(name string, called bool) bool {
	return strings.HasPrefix(name, "pragma_") && !sqliteCatalog[name] || called && (name == "load_extension" || name == "fts3_tokenizer")
}
