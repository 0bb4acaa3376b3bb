package tsql

import "strings"

// Unsupported numbers the error for what ASE accepts and the simulator does not. It is above all of ASE's own, so that
// no client mistakes the simulator's limits for ASE's.
const Unsupported = 19999

// phrases recognizes syntax by its first few tokens, and is keyed by the very first. In a phrase, ? stands for any
// token and ' for a string.
type phrases map[string][][]string

func phrasesOf(list string) phrases {
	table := phrases{}
	for phrase := range strings.SplitSeq(list, ",") {
		words := strings.Fields(phrase)
		table[words[0]] = append(table[words[0]], words)
	}
	return table
}

// missingStatements is consulted where a statement starts.
var missingStatements = phrasesOf(`declare ? cursor, declare ? scroll, declare ? no scroll, declare ? insensitive,
	declare ? semi_sensitive, open, fetch, close, deallocate, merge, goto, readtext, setuser, shutdown,
	reconfigure, disk, connect to, prepare tran, prepare transaction, dump database, dump configuration, load database,
	load tran, load transaction, online database, quiesce database, mount database, unmount database, transfer table,
	refresh precomputed, refresh materialized, truncate lob, truncate precomputed, truncate materialized,
	delete statistics, delete shared statistics, waitfor time, waitfor errorexit, waitfor processexit, waitfor mirrorexit,
	create function, create default, create rule, create or replace function, create or replace default,
	create or replace rule, create role, create schema authorization, create existing table, create proxy_table,
	create encryption key, create service, create plan, create thread pool, create login profile, create archive database,
	create temporary database, create inmemory, create precomputed, create materialized view,
	alter login, alter role, alter index, alter encryption key, alter thread pool, alter precomputed, alter materialized view,
	drop database, drop function, drop default, drop rule, drop role, drop encryption key, drop service, drop thread pool,
	drop login profile, drop precomputed, drop materialized view`)

// missingClauses is consulted only where parsing has failed. Each phrase is long enough not to match a reserved word
// that was used as a name, which is a syntax error in ASE too.
var missingClauses = phrasesOf(`compute ? (, plan ', current of, partition by, instead of, with recompile,
	with check option, with grant option, grant option for, with errordata, with statusonly, external name, match full,
	using bytes, using chars, using characters, for load, for proxy_update`)

var missingOptions = phrasesOf(`ansi_permissions, background, bulk, builtin_date_strings, char_convert, cis_rpc_handling,
	clientapplname, clienthostname, clientname, close on, compression, cursor rows, datefirst, delayed_commit, dml_logging,
	encryption passwd, explicit_transaction_required, export_options, fipsflagger, identity_update, literal_autoparam,
	logbulkcopy, metrics_capture, nodata, noexec, offsets, option, parallel_degree, parseonly, plan, prefetch, procid,
	process_limit_action, proc_output_params, proc_return_status, proxy, repartition_degree, resource_granularity, role,
	scan_parallel_degree, select_for_update, send_locator, session authorization, show_sqltext, showplan, sort_merge,
	sort_resources, statement_cache, statistics, strict_dtm_enforcement, switch, table count, tracefile, transactional_rpc`)

func (p *parser) unsupported(what string) {
	fail(Unsupported, p.tok.line, "The simulator does not support %s.", what)
}

// refuse fails as unsupported if one of the phrases comes next. The message puts before in front of it.
func (p *parser) refuse(before string, table phrases) {
	for _, words := range table[p.tok.lower] {
		if text, ok := p.ahead(words); ok {
			p.unsupported("'" + before + text + "'")
		}
	}
}

// refuseWord fails as unsupported at any of the words.
func (p *parser) refuseWord(before string, words ...string) {
	for _, w := range words {
		if p.is(w) {
			p.unsupported("'" + before + w + "'")
		}
	}
}

// ahead matches a phrase whose first word is the current token, and consumes nothing.
func (p *parser) ahead(words []string) (text string, ok bool) {
	l, text := p.lex, words[0]
	for _, w := range words[1:] {
		switch t := l.next(); {
		case w == "?" && t.kind != tokEOF:
			text += " " + t.text
		case w == "'" && t.kind == tokLiteral && t.literal == String:
		case w == t.lower:
			text += " " + w
		default:
			return "", false
		}
	}
	return strings.TrimSuffix(text, " ("), true
}

func (p *parser) refuseStatement() {
	p.refuse("", missingStatements)
	if p.tok.kind == tokWord && p.lex.at(0) == ':' && p.lex.at(1) != ':' {
		p.unsupported("labels")
	}
}
