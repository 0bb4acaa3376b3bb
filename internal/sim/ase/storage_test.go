package ase

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func startWithDevices(t *testing.T, opts Options, script string) (*fixture, *client) {
	t.Helper()
	opts.Devices = t.TempDir()
	f := start(t, opts, script)
	c := f.connect()
	c.want("dbcc traceon(3604)", "")
	return f, c
}

func (c *client) listing(args string) string {
	c.t.Helper()
	_, messages, err := c.rows(c.t.Context(), "dbcc log("+args+")")
	must(c.t, err)
	var b strings.Builder
	for _, m := range messages {
		b.WriteString(m.Message + "\n")
	}
	return b.String()
}

var recordHead = regexp.MustCompile(`(?m)^ +([A-Z_]+) +\((\d+),(\d+)\)|endstat=(ABORT)`)

// logged runs something, and names the records that it adds.
func (c *client) logged(run func()) string {
	c.t.Helper()
	last := recordHead.FindStringSubmatch(c.listing("4, 0, 0, 0, -1, -1, 1"))
	run()
	var names []string
	for _, m := range recordHead.FindAllStringSubmatch(c.listing("4, -1, "+last[2]+", "+last[3]+", 0, -1, 0"), -1) {
		names = append(names, m[1]+m[4])
	}
	added := strings.TrimPrefix(strings.Join(names[1:], " "), "ABORT ")
	return strings.NewReplacer("BEGINXACT", "(", "ENDXACT", ")").Replace(added)
}

// logs runs one batch a line. The records that it should add follow " => ".
func (c *client) logs(lines string) {
	c.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		sql, want, checked := strings.Cut(strings.TrimSpace(line), " => ")
		if !checked {
			c.want(sql, "")
		} else if got := c.logged(func() { c.ask(sql) }); got != want {
			c.t.Errorf("%s\n got %s\nwant %s", sql, got, want)
		}
	}
}

func (c *client) number(sql string) int {
	c.t.Helper()
	n, err := strconv.Atoi(c.ask(sql))
	must(c.t, err)
	return n
}

func TestListing_EqualsTheRealOne(t *testing.T) {
	want := capture(t, "ase-status/dbcc-log-apl-insert.txt")
	f, c := startWithDevices(t, Options{BigEndian: true}, "")
	f.enter()
	f.lastObjectID = 608002166 - 16
	f.leave()
	c.want("select convert(binary(4), 1), convert(int, 0x0102)", "0x00000001|258")
	c.play("create table t (id int, col1 varchar(30))\ninsert into t select 1, 'a'")
	last := recordHead.FindAllStringSubmatch(c.listing("4, 0, 0, 0, -3, -1, 1"), -1)[2]
	_, got, _ := strings.Cut(c.listing("4, -1, "+last[2]+", "+last[3]+", 3, -1, 0"), "LOG RECORDS:\n")
	got, _, _ = strings.Cut(got, "Total number")
	// Places in the log, the process, the times and the timestamps are the server's own.
	own := regexp.MustCompile(`\d+,\d+|rno=\d+|spid=\d+|ts=0x0000 0x[0-9a-f]{8}|\w{3} +\d+ \d{4} \d+:\d\d:\d\d:\d{3}[AP]M`)
	if got, want := own.ReplaceAllString(got, "#"), own.ReplaceAllString(string(want), "#"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestLog_Records(t *testing.T) {
	f, c := startWithDevices(t, Options{}, `
		create table a (id int primary key, v varchar(1500) null, n int)
		create table h (id int primary key nonclustered, v varchar(1500) null, body text null)
		create table d (id int primary key, v varchar(1500) null) lock datarows
		exec sp_dboption demo, 'select into', true`)
	c.logs(`
		insert a values (1, 'a', 0) => ( INSERT )
		update a set n = 1 => ( MODIFY )
		update a set v = 'longer' => ( DELETE INSERT )
		update a set id = 2 => ( DELETE INSERT )
		insert a values (4, replicate('x', 1200), 0)
		begin tran insert a values (3, replicate('x', 1200), 0) rollback => ( ( ALLOC SPLIT ) INSERT CLR ) ABORT
		update a set id = id + 1 => ( DNOOP INOOP DNOOP INOOP DELETE DELETE INSIND ( ALLOC SPLIT ) INSIND ) ( DEALLOC )
		begin tran update a set n = 2 where id = 3 save tran s delete a rollback tran s commit => ( MODIFY SAVEXACT DELETE DELETE CLR CLR )
		begin tran insert a select 1, 'a', 0 union all select 3, 'a', 0 commit => ( INSERT CLR )
		insert h values (1, 'a', replicate('x', 2000)) => ( TEXTINSERT TEXTINSERT INSERT IINSERT )
		update h set body = 'y' => ( TEXTINSERT MODIFY )
		declare @p varbinary(16) select @p = textptr(body) from h writetext h.body @p with log 'z' => ( TEXTINSERT )
		update h set id = 2 => ( MODIFY IDELETE IINSERT )
		insert d values (1, 'a') insert d values (2, replicate('x', 1200))
		update d set v = 'grown' where id = 1 => ( DOL_UPDATE )
		update d set v = replicate('y', 1200) where id = 1 => ( ( ALLOC ) DOL_ROW_FORWARD DOL_UPDATE )
		update d set id = 3 where id = 1 => ( DOL_UPDATE BT_DELETE BT_INSERT )
		exec sp_setreptable d, true => ( DOL_UPDATE )
		update d set v = 'b' where id = 2 => ( DOL_DELETE DOL_INSERT )
		delete d where id = 2 => ( DOL_DELETE BT_DELETE )
		alter table d add more int null => ( DOL_UPDATE DOL_UPDATE DOL_UPDATE )
		update d set more = 1 => ( DOL_DELETE DOL_INSERT )
		reorg rebuild d => ( DOL_UPDATE DOL_UPDATE DOL_UPDATE DOL_UPDATE DEALLOC DEALLOC DEALLOC ALLOC )
		select id into copied from d => ( DOL_INSERT DOL_INSERT DOL_INSERT ALLOC ) ( ALLOC )
		truncate table d => ( DOL_UPDATE TRUNCTAB DEALLOC ALLOC )
		checkpoint => CHECKPOINT`)
	if got := c.logged(func() {
		must(t, f.RunBulk(t.Context(), "insert d values (1, 'a', 1)"))
		must(t, f.InjectRecord("d", "NOVEL", 99))
	}); got != "( ALLOC ) ( NOVEL )" {
		t.Errorf("a bulk load and an injected record logged %s", got)
	}
}

func TestLog_WrapsAndIsTruncated(t *testing.T) {
	_, c := startWithDevices(t, Options{}, "create table t (v char(900))")
	const fill = "declare @i int select @i = 0 while @i < 40 begin insert t values ('x') select @i = @i + 1 end"
	info := func(what string) int { return c.number("select loginfo(4, '" + what + "')") }
	first := info("first_page")
	c.ask("dbcc settrunc('ltm', 'valid')")
	c.want(fill+" dump tran demo with truncate_only", "")
	last := info("root_page")
	if last >= first || info("first_page") != first || info("stp_page") != first {
		t.Fatalf("the log runs from %d to %d; want it wrapped, and held at %d", info("first_page"), last, first)
	}
	c.want(fmt.Sprintf("dbcc settrunc('ltm', 'pageid', %d)", last), fmt.Sprint(last, "|1|227|0|4|demo|760"))
	c.want(fill+" checkpoint select loginfo(4, 'first_page')", fmt.Sprint(first))
	c.want("exec sp_dboption demo, 'trunc log on chkpt', true checkpoint select loginfo(4, 'first_page')", fmt.Sprint(last))
	c.want(fmt.Sprintf("dbcc log(4, -1, %d, 0, 1, -1, 0)", first), "!2560")
	c.want(fmt.Sprintf("dbcc settrunc('ltm', 'pageid', %d)", first), "!2560")
	c.want("dbcc traceoff(3604)", "")
	if got := c.listing("demo"); recordHead.MatchString(got) {
		t.Errorf("without the trace flag, the client got %.200s", got)
	}
}

func TestStorage_RolesAndCatalog(t *testing.T) {
	f, c := startWithDevices(t, Options{MixedLog: true, RawDevice: true, EncryptedDatabase: true}, `
		create table p (a int, b bit, c text in row (200), d int null, e bit, f money) with compression = page, lob_compression = 5
		exec sp_addlogin reader, secret, demo exec sp_adduser reader`)
	c.play(`
		select sysstat3 from sysobjects where name = 'p' => 26624
		select offset, lobcomp_lvl, inrowlen from syscolumns where id = object_id('p') and name = 'c' => -1|5|200
		select offset from syscolumns where id = object_id('p') => 2;6;-1;-2;6;7
		select status2, status5, loginfo(4, 'root_page') from master..sysdatabases where dbid = 4 => -32768|1|0
		select distinct segmap from master..sysusages where dbid = 4 => 7
		select phyname from master..sysdevices where status2 & 2 = 2 => /dev/raw/raw1`)
	reader := f.connectAs("reader", "secret", "")
	reader.play("checkpoint => !10353\ndbcc traceon(3604) => !10353")
	c.want("grant role oper_role to reader", "")
	reader.want("checkpoint demo", "")
	c.want("grant role sa_role to reader", "")
	reader.play("dbcc traceon(3604)\ndbcc log(4) => !10353")
}

// storedRows reads a table (id int, v varchar null) from the device files, by the published rules alone.
func storedRows(c *client, order binary.ByteOrder, pageSize int, dataOnly bool) map[int]string {
	partition := c.number("select partitionid from syspartitions where indid <= 1 and id = object_id('t')")
	fragments, _, err := c.rows(c.t.Context(), `select d.phyname, u.lstart, u.size, u.vstart from master..sysusages u, master..sysdevices d
		where u.dbid = 4 and u.vdevno = d.vdevno and u.segmap = 3`)
	must(c.t, err)
	rows := map[int]string{}
	for _, f := range fragments {
		device, err := os.ReadFile(f[0])
		must(c.t, err)
		var start, size, virtual int
		_, err = fmt.Sscan(strings.Join(f[1:], " "), &start, &size, &virtual)
		must(c.t, err)
		for i := range size {
			page := device[virtual*2048+i*pageSize:][:pageSize]
			if int(order.Uint32(page[12:])) != partition || page[25] != 0 {
				continue
			}
			if n := int(order.Uint32(page)); n != start+i {
				c.t.Fatalf("page %d lies where %d should", n, start+i)
			}
			for slot := range int(order.Uint16(page[22:])) {
				offset := order.Uint16(page[pageSize-2-2*slot:])
				if offset == 0 || dataOnly && order.Uint16(page[offset+2:])&3 != 0 {
					continue
				}
				id, v := storedRow(page[offset:], order, dataOnly)
				if _, twice := rows[id]; twice {
					c.t.Fatalf("row %d is stored twice", id)
				}
				rows[id] = v
			}
		}
	}
	return rows
}

func storedRow(b []byte, order binary.ByteOrder, dataOnly bool) (id int, v string) {
	switch {
	case dataOnly && order.Uint16(b[4:]) == 0:
		return int(order.Uint32(b[6:])), "NULL"
	case dataOnly:
		end := order.Uint16(b[10:]) - 2
		return int(order.Uint32(b[6:])), string(b[order.Uint16(b[end:]):end])
	case b[0] == 0:
		return int(order.Uint32(b[2:])), "NULL"
	}
	length := int(order.Uint16(b[6:]))
	end := length - 2
	for byte(end) != b[length-2] {
		end--
	}
	return int(order.Uint32(b[2:])), string(b[b[length-1]:end])
}

func TestDevices_HoldWhatQueriesSee(t *testing.T) {
	for i, definition := range []string{"primary key, v varchar(900) null)", "unique, v varchar(900) null)", "primary key, v varchar(900) null) lock datarows"} {
		t.Run(definition, func(t *testing.T) {
			opts := Options{BigEndian: i != 1, PageSize: 2048 << (i % 2), TornWrites: true}
			order := []binary.ByteOrder{binary.LittleEndian, binary.BigEndian}[btoi(opts.BigEndian)]
			f, c := startWithDevices(t, opts, "create table t (id int "+definition)
			writers, random := []*client{f.connect(), f.connect()}, rand.New(rand.NewPCG(1, uint64(i)))
			for _, w := range writers {
				w.want("set lock nowait", "")
			}
			for round := range 6 {
				for range 400 {
					id, value := random.IntN(300), fmt.Sprintf("replicate('%c', %d)", 'a'+random.IntN(26), random.IntN(30)*random.IntN(30))
					statements := slices.Concat(
						slices.Repeat([]string{fmt.Sprintf("insert t values (%d, %s)", id, value), fmt.Sprintf("update t set v = %s where id = %d", value, id)}, 6),
						[]string{
							fmt.Sprintf("delete t where id between %d and %[1]d + 3", id), fmt.Sprintf("update t set id = id + 1 where id between %d and %[1]d + 3", id),
							"if @@trancount = 0 begin tran", "if @@trancount = 0 begin tran", "commit", "rollback", "save tran s", "rollback tran s",
						})
					writers[random.IntN(2)].ask(statements[random.IntN(len(statements))])
				}
				writers[0].ask("rollback")
				writers[1].ask("commit")
				if round == 3 {
					c.want("reorg rebuild t", "")
				}
				c.want("checkpoint", "")
				rows, _, err := c.rows(t.Context(), "select id, isnull(v, 'NULL') from t")
				must(t, err)
				want := map[int]string{}
				for _, row := range rows {
					id, _ := strconv.Atoi(row[0])
					want[id] = row[1]
				}
				if got := storedRows(c, order, opts.PageSize, i == 2); !maps.Equal(got, want) || len(want) < 20 {
					t.Fatalf("round %d: the devices hold %d rows, and differ from the table's %d", round, len(got), len(want))
				}
			}
		})
	}
}

func TestDevices_RowPassesOnAfterASavepoint(t *testing.T) {
	f, c := startWithDevices(t, Options{}, "create table t (id int, v varchar(9) null) insert t values (1, 'kept')")
	other := f.connect()
	c.want("begin tran save tran s delete t rollback tran s", "")
	other.want("begin tran delete t", "")
	c.want("commit", "")
	other.want("rollback checkpoint", "")
	if got := storedRows(c, binary.LittleEndian, 2048, false); got[1] != "kept" {
		t.Errorf("the devices hold %v", got)
	}
}

func TestDevices_LagUntilACheckpoint(t *testing.T) {
	f, c := startWithDevices(t, Options{}, "create table t (id int, v varchar(9) null)")
	f.connect().want("begin tran insert t values (1, 'open')", "")
	if got := storedRows(c, binary.LittleEndian, 2048, false); len(got) != 0 {
		t.Errorf("before a checkpoint, the devices hold %v", got)
	}
	c.want("checkpoint", "")
	if got := storedRows(c, binary.LittleEndian, 2048, false); got[1] != "open" {
		t.Errorf("after a checkpoint, the devices hold %v; want the uncommitted row", got)
	}
}
