package ase

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	capturedTables = `
		create table ltl_types (id int primary key, c_tiny tinyint null, c_small smallint null, c_big bigint null, c_bit bit,
			c_num numeric(18,4) null, c_dec decimal(10,0) null, c_money money null, c_smoney smallmoney null, c_float float null,
			c_real real null, c_char char(10) null, c_vchar varchar(200) null, c_uvchar univarchar(20) null, c_dt datetime null,
			c_sdt smalldatetime null, c_date date null, c_time time null, c_bdt bigdatetime null, c_bin binary(4) null,
			c_vbin varbinary(8) null)
		create table ltl_nopk (a int, b varchar(10))
		create table payment (payment_id numeric(18,0) identity primary key, account_no varchar(30), amount numeric(18,2),
			currency char(3), created_at datetime)
		insert ltl_types (id, c_bit, c_vchar) values (2, 0, replicate('A', 90))
		exec sp_chgattribute payment, 'identity_burn_max', 0, '500000000000001'
		exec sp_setreptable ltl_types, true exec sp_setreptable ltl_nopk, true exec sp_setreptable payment, true`
	markedTable = `
		create table t (id int primary key, n int null) lock datarows create table unmarked (id int)
		exec sp_setreptable 'dbo.t', 'true'
		`
)

// withoutPositions hides what differs between servers, but not its length.
func withoutPositions(ltl string) string {
	for pattern, mask := range map[string]string{
		`distribute 1 ~\*6\d{8} \d\d:\d\d:\d\d:\d{3},`: "distribute 1 TIME,",
		`4 0x0{12}[0-9a-f]{44}0{8}`:                    "4 OQID",
		`6 0x0{12}[0-9a-f]{8}`:                         "6 BEGIN",
		`to 0x[0-9a-f]{16}0{36} `:                      "to BOUND ",
		`~#"#0x[0-9a-f]{64} `:                          "HASH ",
		`osid \d+ `:                                    "osid SPID ",
	} {
		ltl = regexp.MustCompile(pattern).ReplaceAllString(ltl, mask)
	}
	return ltl
}

func TestLTL_EqualsCaptures(t *testing.T) {
	r := replicating(t, Options{Charset: "iso_1"}, capturedTables)
	p := r.follow()
	for _, c := range []struct{ files, sql string }{
		{"02-insert-all-types", `insert ltl_types values (1, 255, -32768, 9223372036854775807, 1, 12345.6789, 42, $1234.5678, -12.34,
			3.14159265358979, 2.5, 'abc', 'it''s ~ "quoted" ~"x', 'uni', '20261020 13:45:56:123', '20261020 13:45', '20261020',
			'13:45:56', '20261020 13:45:56.123456', 0x01020304, 0xdeadbeef)`},
		{"05-update", "update ltl_types set c_money = 99.99, c_vchar = 'updated' where id = 1"},
		{"06-delete", "delete ltl_types where id = 2"},
		{"07-rollback", "begin tran insert ltl_types (id, c_bit, c_vchar) values (6, 0, 'rolled back') rollback"},
		{"09a-begin-and-purge 09b-commit-after-purge", "dump tran demo with truncate_only"},
		{"10-insert-no-key", "insert ltl_nopk values (1, 'nopk')"},
		{"12-ddl-empty-transaction", "create table other (i int primary key)"},
		{"13-insert-identity", "insert payment values ('ACC-0002', 250.75, 'USD', '20261020 19:51:06:720')"},
	} {
		var want string
		for name := range strings.FieldsSeq(c.files) {
			want += withoutPositions(capture(t, "ltl/ltl-"+name+".bin"))
		}
		r.run(c.sql)
		if got := withoutPositions(strings.Join(r.sent(p), "")); got != want {
			t.Errorf("%s\n got %q\nwant %q", c.files, got, want)
		}
	}
}

func TestLTL_Values(t *testing.T) {
	long := strings.Repeat("x", 64)
	for _, c := range []struct {
		deviation          Deviation
		column, value, ltl string
	}{
		{"", "numeric(8,2)", "100", "~%%100."},
		{"", "numeric(8,4)", "-0.005", "~%'-0.005"},
		{"", "numeric(38,1)", "12345678901234567890123.5", "~%:12345678901234567890123.5"},
		{"", "unsigned bigint", "18446744073709551615", "18446744073709551615 "},
		{"", "float", "0.30000000000000004e0", "~&40.30000000000000004"},
		{LTLShortFloats, "float", "0.30000000000000004e0", "~&$0.3"},
		{"", "char(3)", "'a'", `~"$a  `},
		{"", "varchar(5000)", "replicate('x', 5000)", `~9"/)` + strings.Repeat("x", 5000)},
		{"", "varbinary(64)", "0x" + strings.Repeat("78", 64), `~-"!` + long},
		{"", "univarchar(4)", `U&'\+01f600'`, "~6%\xd8\x3d\xde\x00"},
		{LTLLittleEndianUnicode, "univarchar(4)", "'a'", "~6#a\x00"},
		{"", "bigtime", "'01:02:03.000004'", "~F001:02:03.000004"},
		{"", "datetime", "'17530101 23:59:59:996'", "~*617530101 23:59:59:996"},
	} {
		r := replicating(t, Options{PageSize: 8192, Deviation: c.deviation}, fmt.Sprintf("create table t (%s %s) exec sp_setreptable t, true", long, c.column))
		p := r.follow()
		r.run("insert t values (" + c.value + ")")
		if _, got, _ := strings.Cut(r.sent(p)[1], ` after ~#"!`+long+"="); got != c.ltl+" " {
			t.Errorf("%s: got %.100q, want %.100q", c.column, got, c.ltl+" ")
		}
	}
}

func TestLTL_Statements(t *testing.T) {
	const (
		twoRows   = "insert t values (1, 0) insert t values (2, 0)"
		savepoint = "begin tran mine insert t values (3, 0) save tran a insert t values (4, 0) delete t where id = 4 rollback tran a commit"
		undone    = "begin mine; insert after id=3,n=0; insert after id=4,n=0; delete before id=4,n=0; "
	)
	for name, c := range map[string]struct {
		opts      Options
		sql, want string
	}{
		"savepoint":       {sql: savepoint, want: undone + "rollback to; commit"},
		"savepoint lost":  {Options{Deviation: LTLOmitsSavepoint}, savepoint, undone + "commit"},
		"failed alone":    {sql: "insert t select 3, 0 union all select 1, 0", want: "begin _ins; insert after id=3,n=0; rollback to; rollback"},
		"failed within":   {sql: "begin tran update t set id = 2 where id = 1 commit", want: "begin _user_transaction; update before id=1,n=0 after id=2; rollback to; commit"},
		"no change":       {sql: "update t set n = n where id = 1", want: "begin _upd; update before id=1,n=0 after; commit"},
		"no rows":         {sql: "delete t where id = 9 begin tran lock table t in share mode wait 1 select * from t commit"},
		"unmarked":        {sql: "insert unmarked values (1) begin tran delete unmarked rollback", want: "begin _ins; commit; begin _user_transaction; rollback"},
		"temporary":       {sql: "create table #t (i int) insert #t values (1)"},
		"truncate":        {sql: "truncate table t", want: "begin _TRUNCATE_TABLE; truncate; commit"},
		"truncate lost":   {Options{Deviation: LTLOmitsTruncate}, "truncate table t", "begin _TRUNCATE_TABLE; commit"},
		"unmarking":       {sql: "exec sp_setreptable t, false delete t", want: "begin rs_logexec; commit; begin _del; commit"},
		"keys deferred":   {sql: "update t set id = id + 1", want: "begin _upd; delete before id=1,n=0; delete before id=2,n=0; insert after id=2,n=0; insert after id=3,n=0; commit"},
		"keys in place":   {Options{KeyUpdatesInPlace: true}, "update t set id = id + 1", "begin _upd; update before id=1,n=0 after id=2; update before id=2,n=0 after id=3; commit"},
		"old definitions": {sql: "delete t where id = 1 alter table t add m int null exec('delete t')", want: "begin _del; delete before id=1,n=0; commit; begin _ALTER_TABLE; commit; begin _del; delete before id=2,n=0,m=NULL; commit"},
	} {
		t.Run(name, func(t *testing.T) {
			r := replicating(t, c.opts, markedTable+twoRows)
			p := r.follow()
			r.sa.ask(c.sql)
			if commands := r.wantSent(p, c.want); name == "savepoint" {
				if bound := strings.TrimLeft(queueIDOf(commands[2])[:28], "0") + strings.Repeat("0", 36); !strings.HasSuffix(commands[4], "0x"+bound+" ") {
					t.Errorf("%s does not lead to %s", commands[4], bound)
				}
			}
		})
	}
}

func TestLTL_MaintenanceUser(t *testing.T) {
	r := replicating(t, Options{}, markedTable+"exec sp_addlogin maint, secret12, demo exec sp_adduser maint grant all on t to maint")
	p := r.follow()
	r.connectAs("maint", "secret12", "").play("insert t values (1, 1)")
	r.wantSent(p, "")
}

func TestLTL_LongColumns(t *testing.T) {
	const (
		table  = "create table t (id int primary key, n int null, x text null) exec sp_setreptable t, true insert t values (1, 0, 'old') "
		never  = "exec sp_setrepcol t, null, do_not_replicate"
		write  = "declare @p varbinary(16) select @p = textptr(x) from t writetext t.x @p with log 'new'"
		update = "begin _upd; update before id=1,n=0"
		whole  = "writetext append first last changed with log textlen=3 x=~.!!$new; commit"
	)
	for name, c := range map[string]struct {
		opts              Options
		choice, sql, want string
	}{
		"never":       {Options{}, never, "update t set x = 'new'", update + ",x=notrep never_rep after; commit"},
		"never, null": {Options{}, never, "insert t values (2, 0, null)", "begin _ins; insert after id=2,n=0,x=tpnull never_rep; commit"},
		"omitted":     {Options{OmitLongColumns: true}, never, "update t set x = 'new'", update + " after; commit"},
		"update lost": {Options{Deviation: LTLOmitsLongUpdate}, never, "update t set x = 'new'", "begin _upd; commit"},
		"unseen":      {Options{}, never, write, "begin _writetext; commit"},
		"writetext":   {Options{}, "", write, "begin _writetext; datarow_for_writetext datarow id=1,n=0,x=hastext always_rep; " + whole},
		"always": {Options{}, "", "update t set n = 1",
			update + ",x=notrep always_rep after n=1,x=hastext always_rep; writetext append first last with log textlen=3 x=~.!!$old; commit"},
		"to null":   {Options{}, "", "update t set x = null", update + ",x=notrep always_rep after x=tpinit always_rep; commit"},
		"unchanged": {Options{}, "exec sp_setrepcol t, x, replicate_if_changed", "update t set n = 1", update + ",x=notrep rep_if_changed after n=1; commit"},
		"pieces": {Options{}, "", "insert t values (2, 0, replicate('x', 1801))", "begin _ins; insert after id=2,n=0,x=hastext always_rep; " +
			"writetext append first changed with log textlen=1801 x=~.!=)" + strings.Repeat("x", 1800) + `; writetext append last x=~.!!"x; commit`},
	} {
		t.Run(name, func(t *testing.T) {
			r := replicating(t, c.opts, table+c.choice)
			p := r.follow()
			r.run(c.sql)
			r.wantSent(p, c.want)
		})
	}
}

func TestLTL_Batches(t *testing.T) {
	r := replicating(t, Options{}, numbers(9)+markedTable)
	r.run("insert t select n, n from numbers exec sp_config_rep_agent demo, 'scan batch size', '300'")
	p := r.startAgent()
	p.greet("")
	var ids []string
	for message := p.read(0x01); !strings.HasPrefix(message, "get truncation"); message = p.read(0x01) {
		if len(message) > 16384 || slices.Max(p.packets) > 2048 || !strings.HasPrefix(message, "distribute ") {
			t.Errorf("a batch of %d bytes in packets of %d starts with %.20q", len(message), p.packets, message)
		}
		ids = append(ids, queueIDPattern.FindAllString(message, -1)...)
		p.write(p.done(0))
	}
	if len(ids) != 300 || !slices.IsSorted(ids) || len(slices.Compact(ids)) != 300 {
		t.Errorf("got %d commands before get truncation, want 300 with rising ids", len(ids))
	}
	r.run("sp_config_rep_agent demo, 'batch ltl', 'false'")
	if message := r.restart("").read(0x01); strings.Count(message, "distribute ") != 1 {
		t.Errorf("without batch ltl, got %q", message)
	}
}

func BenchmarkAgent(b *testing.B) {
	r := replicating(b, Options{}, numbers(millionDoublings)+captured+"sp_setreptable orders, true")
	must(b, r.Run(b.Context(), fillOrders+"dump tran demo with no_log"))
	r.startAgent()
	for b.Loop() {
		p := r.restart("")
		for ended := false; !ended; {
			if message := p.readBytes(0x01); message[0] == 'g' {
				p.answer("")
			} else {
				p.write(p.done(0))
				ended = bytes.Contains(message[max(len(message)-1000, 0):], []byte("purge open_xact"))
			}
		}
	}
	reportRows(b, 1<<millionDoublings)
}
