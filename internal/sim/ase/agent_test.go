package ase

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/sim/ase/repagent"
)

func TestAgent_HandshakeEqualsCaptures(t *testing.T) {
	same := func(got, name string) {
		t.Helper()
		want := capture(t, "ltl/hs-"+name+".bin")
		if name[0] == '1' { // but for the process id
			want = want[:93] + got[93:124] + want[124:]
		}
		if got != want {
			t.Errorf("%s\n got %q\nwant %q", name, got, want)
		}
	}
	r := replicating(t, Options{Charset: "iso_1"}, "")
	p := r.startAgent()
	names := []string{"1-login-plain.type02", "2-connect-source.type0f", "3-get-maintenance-user.type01", "4-get-truncation.type01"}
	for i, request := range p.greet("") {
		same(request, names[i])
	}
	r.sent(p)
	r.run("sp_stop_rep_agent demo")
	same(p.read(0x0f), "5-logout.type0f")
	p.write(p.done(0))
	r.stopsWith(0)

	r.run("sp_config_rep_agent demo, 'net password encryption', 'true'")
	p = r.startAgent()
	if same(p.read(0x02), "1-login-wants-encryption.type02"); !slices.Equal(p.packets, []int{512, 107}) {
		t.Errorf("the login came in packets of %d", p.packets)
	}
	p.write(p.loginAck("\x06"), p.done(2))
	if r.stopsWith(repagent.ErrRefused); r.AgentFaults() != nil {
		t.Errorf("faults: %v", r.AgentFaults())
	}
}

func TestAgent_BigEndian(t *testing.T) {
	r := replicating(t, Options{AgentBigEndian: true, Version: "15.7"}, markedTable)
	p := r.startAgent()
	requests := p.greet("")
	if requests[0][124:126] != "\x02\x00" || requests[1] != "\x21\x00\x00\x00\x3a\x00"+`connect source lti "MYSYBASE"."phoenix_test" 740 passthru` {
		t.Errorf("got %q", requests)
	}
	r.sent(p)
}

func TestAgent_IsStrict(t *testing.T) {
	streaming := func(reply func(p *receiver)) func(p *receiver) {
		return func(p *receiver) { p.greet(""); p.read(0x01); reply(p) }
	}
	for name, misbehave := range map[string]func(p *receiver){
		"no ENVCHANGE":        func(p *receiver) { p.write(p.loginAck("\x05"), []byte(p.read(0x02)[568:]), p.done(0)) },
		"DONE for a position": func(p *receiver) { p.introduce(); p.write(p.done(0)) },
		"short position":      func(p *receiver) { p.introduce(); p.write(p.result("\x01x", wireVarbinary), p.done(0x10)) },
		"position as text":    func(p *receiver) { p.introduce(); p.write(p.result(p.locator(""), wireVarchar), p.done(0x10)) },
		"rows for a batch":    streaming(func(p *receiver) { p.answer("") }),
		"spare reply":         streaming(func(p *receiver) { p.writeRaw(slices.Repeat(replyPacket(p.done(0)), 2)) }),
		"spare DONE":          streaming(func(p *receiver) { p.write(p.done(0), p.done(0)) }),
		"unfinished":          streaming(func(p *receiver) { p.write(p.done(1)) }),
		"cut token":           streaming(func(p *receiver) { p.write(p.done(0)[:4]) }),
	} {
		t.Run(name, func(t *testing.T) {
			r := replicating(t, Options{}, "")
			misbehave(r.startAgent())
			if r.stopsWith(repagent.ErrProtocol); len(r.AgentFaults()) != 1 {
				t.Errorf("faults: %v", r.AgentFaults())
			}
		})
	}
}

func TestAgent_StopsAtAnError(t *testing.T) {
	r := replicating(t, Options{}, "")
	p := r.startAgent()
	p.greet("")
	p.read(0x01)
	p.write(p.sized(0xe5, "\x01\x00\x00\x00\x01\x10\x00\x00\x00\x00\x02\x00no\x00\x00\x00\x00"), p.done(2))
	r.stopsWith(repagent.ErrRefused)
}

func TestAgent_Retries(t *testing.T) {
	r := replicating(t, Options{AgentSecond: 100 * time.Microsecond}, "")
	must(t, os.Rename(r.opts.Interfaces, r.opts.Interfaces+".away"))
	r.run("sp_start_rep_agent demo")
	r.until("retries", func() bool { return r.database("demo").agent.status().Retries > 1 })
	must(t, os.Rename(r.opts.Interfaces+".away", r.opts.Interfaces))
	must(t, r.accept().conn.Close())
	p := r.accept()
	p.greet("")
	r.sent(p)
	must(t, p.conn.Close())
	if r.accept().greet(""); r.AgentFaults() != nil {
		t.Errorf("faults: %v", r.AgentFaults())
	}
}

func TestAgent_Resends(t *testing.T) {
	const (
		upTo  = "begin a; insert after id=1,n=0; begin _ins; insert after id=2,n=0; commit; "
		rest  = "insert after id=3,n=0; commit; "
		later = "begin _ins; insert after id=4,n=0; commit; "
		ended = "begin _CREATE_TABLE; commit; begin _DROP_TABLE; commit"
	)
	for name, c := range map[string]struct {
		opts Options
		want string
	}{
		"after the answer":     {Options{}, rest + later + ended},
		"from the oldest open": {Options{AgentResendsOpen: true}, upTo + rest + later + ended},
		"late":                 {Options{Deviation: LTLResendsLate}, rest + ended},
	} {
		t.Run(name, func(t *testing.T) {
			r := replicating(t, c.opts, markedTable)
			p, other := r.follow(), r.connect()
			other.play("begin tran a insert t values (1, 0)")
			r.run("insert t values (2, 0)")
			other.play("insert t values (3, 0) commit insert t values (4, 0)")
			first := r.wantSent(p, upTo+rest+strings.TrimSuffix(later, "; "))
			answer := queueIDOf(first[4])
			if oldest := queueIDOf(first[0])[16:28]; answer[28:40] != oldest {
				t.Errorf("%s does not name the open transaction at %s", answer, oldest)
			}
			if again := r.wantSent(r.restart(answer), c.want); !slices.Contains(again, first[6]) {
				t.Errorf("%q changed when it was sent again", first[6])
			}
			if got := brief(r.sent(r.restart(""))); !strings.Contains(got, "commit; "+upTo) {
				t.Errorf("with no position, got %s", got)
			}
		})
	}
}

func TestTruncationPoint(t *testing.T) {
	r := replicating(t, Options{AgentSecond: time.Millisecond}, numbers(9)+markedTable)
	p := r.follow()
	r.run("insert t select n, n from numbers insert unmarked select n from numbers delete t where id = 1")
	commands := r.sent(p)
	first, last := queueIDOf(commands[0]), queueIDOf(commands[len(commands)-1])
	page, err := strconv.ParseInt(last[28:36], 16, 64)
	must(t, err)
	const held = "select sign(data_pages(db_id(), 8) - 5), sign(lct_admin('logsegment_freepages', db_id()) - 499995)"
	r.sa.want(held, "1|-1")
	p.read(0x01) // after the scan timeout
	p.answer(last)
	p.read(0x01) // and again, since not all is acknowledged
	r.sa.play(fmt.Sprintf(`
		%s => -1|1
		dbcc gettrunc => %d|1|227|0|4|demo|760
		select spid, page from master..syslogshold where dbid = db_id() and name = '$replication_truncation_point' => 0|%[2]d
		dbcc settrunc('ltm', 'ignore') => !9121
		sp_config_rep_agent demo, 'disable' => !9121`, held, page))
	p.answer(first)
	r.stopsWith(repagent.ErrTruncationPoint)

	r.sa.play(fmt.Sprintf("dbcc settrunc(ltm, gen_id, 258) => %d|1|227|258|4|demo|760", page))
	p = r.startAgent()
	p.greet(first)
	if id := queueIDOf(r.sent(p)[0]); id[:4] != "0102" {
		t.Errorf("the new generation starts at %s", id)
	}
	r.run("exec sp_stop_rep_agent demo, nowait delete t dbcc settrunc('ltm', 'ignore') exec sp_start_rep_agent demo")
	r.stopsWith(repagent.ErrTruncationPoint)
	r.sa.play(`
		insert t select n, n from numbers select data_pages(db_id(), 8), count(*) from master..syslogshold => 1|0
		dbcc settrunc('ltm', 'other') => !2560
		dbcc settrunc('ltm', 'gen_id', 65536) => !2560`)
	r.sa.says("dbcc settrunc('ltm', 'valid')", " 1 227 258 4 demo 760")
}

func TestFullLogSuspendsWriters(t *testing.T) {
	r := replicating(t, Options{LogPages: 8}, markedTable)
	writer, resumed := r.connect(), make(chan bool)
	go func() {
		defer close(resumed)
		writer.says("declare @n int select @n = 0 while @n < 500 begin select @n = @n + 1 insert unmarked values (@n) end", "is being suspended")
	}()
	r.until("a suspension", func() bool {
		return slices.ContainsFunc(r.sortedSessions(), func(s *session) bool { return s.suspended })
	})
	r.sa.play(`
		select lct_admin('logsegment_freepages', db_id()), lct_admin('logfull', db_id()) => 0|1
		select count(*) from master..sysprocesses where cmd = 'LOG SUSPEND' => 1`)
	r.run("dbcc settrunc('ltm', 'ignore')")
	<-resumed
	r.sa.want("select count(*) from unmarked", "500")
}

func TestAgentOptions_EqualCapture(t *testing.T) {
	table := regexp.MustCompile(`(?s) Parameter_Name.*?\n.*?\n(.*?)\(39 rows`).FindStringSubmatch(capture(t, "ase-status/isql-repagent-status.txt"))[1]
	var want []string
	for line := range strings.Lines(table) {
		cells := append([]string{strings.TrimSpace(line[:30])}, strings.Fields(line[30:])...)
		if strings.HasPrefix(cells[0], "connect ") {
			cells[1] = map[string]string{"MYSYBASE": serverName, "phoenix_test": "demo"}[cells[1]]
		}
		want = append(want, strings.Join(cells, "|"))
	}
	r := replicating(t, Options{}, "")
	r.run(`exec sp_config_rep_agent demo, 'retry timeout', '10' exec sp_config_rep_agent demo, 'trace flags', '9202'
		exec sp_config_rep_agent demo, 'trace log file', '/tmp/repagent_trace.log' exec sp_start_rep_agent demo`)
	if got := strings.Split(r.sa.ask("sp_config_rep_agent demo"), ";"); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	r.sa.want("sp_config_rep_agent demo, 'scan timeout', '1'", "scan timeout|15|1|15")
}

func TestAgentProcedures(t *testing.T) {
	f := start(t, Options{}, markedTable+"exec sp_addlogin app, secret12, demo exec sp_adduser app")
	sa, app := f.connect(), f.connectAs("app", "secret12", "")
	app.play(`
		sp_help_rep_agent demo, 'process' => !10364
		sp_config_rep_agent demo => !567
		sp_start_rep_agent demo => !567
		sp_setreptable t, false => !18418
		dbcc settrunc('ltm', 'valid') => !10353`)
	sa.play("grant role replication_role to app")
	app.play(`
		select proc_role('replication_role'), is_rep_agent_enabled(db_id()) => 1|0
		sp_config_rep_agent demo => !18374
		sp_help_rep_agent demo, 'process' => !18374
		sp_start_rep_agent demo => !18374
		sp_config_rep_agent demo, 'enable', 'RS', 'user' => !18379
		sp_config_rep_agent master, 'enable', 'RS', 'user', 'secret' => !18408
		if is_rep_agent_enabled(db_id()) = 0 begin exec sp_config_rep_agent 'demo', 'enable', 'RS', 'user', 'secret' end
		sp_config_rep_agent demo, 'enable', 'RS', 'user', 'secret' => !18382
		sp_config_rep_agent demo, 'rs password', 'other'
		sp_config_rep_agent demo, 'rs servername' => rs servername|n/a|RS|RS
		sp_config_rep_agent demo, 'colour', 'red' => !18377
		sp_config_rep_agent demo, 'batch ltl', 'maybe' => !18379
		sp_start_rep_agent demo => !18421
		sp_stop_rep_agent demo => !18423
		sp_configure 'enable rep agent threads', 1 => !10353
		sp_setreptable t, false`)
	const threads = "select %s from master..syscurconfigs c, master..sysconfigures f where c.config = f.config and f.name = 'enable rep agent threads'"
	sa.play(fmt.Sprintf(threads+" => !209\n"+threads+" => 0", "value", "c.value") + `
		sp_configure 'enable rep agent threads', 1 => enable rep agent threads|0|1|1
		sp_start_rep_agent demo
		sp_start_rep_agent demo => !18421
		sp_stop_rep_agent demo, 'nowait'
		sp_config_rep_agent demo, 'short ltl keywords', 'TRUE' => short ltl keywords|false|true|true
		sp_start_rep_agent demo => !19999
		sp_config_rep_agent demo, 'disable', 'preserve secondary truncpt'
		select is_rep_agent_enabled(db_id()), count(*) from master..syslogshold => 0|1
		sp_config_rep_agent demo, 'enable', 'RS', 'user', 'secret' exec sp_config_rep_agent demo, 'disable'
		select count(*) from master..syslogshold => 0`)
}

func TestMarking(t *testing.T) {
	f := start(t, Options{}, `sp_addlogin app, secret12, demo exec sp_adduser app
		create table t (id int constraint pk primary key, x text null, y image null) create table app.t (id int)`)
	c, writer := f.connect(), f.connect()
	c.play(`
		sp_setreptable absent, true => !18102
		sp_setreptable 'master..t', true => !18101
		sp_setreptable t, maybe => !18100
		sp_setreptable t, false => !17962
		sp_setrepcol t, null, do_not_replicate => !18104
		sp_setreptable '[dbo].[t]', true
		sp_setreptable t, true => !17962
		sp_setreptable 'app.t', true => !18103
		sp_setreptable 'app.t', true, owner_on
		sp_setreptable => t|owner_off|pk;t|owner_on|no primary key
		select sysstat, sysstat & 32768, sysstat2 & 4096 from sysobjects where name = 't' => -32765|32768|0;-32765|32768|4096
		select status & 3 from syscolumns where id = object_id('t') => 0;1;1
		sp_setrepcol t, id, do_not_replicate => !18106
		sp_setrepcol 'dbo.t', null, 'do_not_replicate' exec sp_setrepcol t, y, replicate_if_changed
		select status & 3 from syscolumns where id = object_id('t') => 0;0;2`)
	writer.play("begin tran insert t (id) values (1)")
	c.play("set lock nowait exec sp_setreptable t, false => !12205\nset lock wait")
	unmarked := f.blocked(c, "sp_setreptable t, false select sysstat from sysobjects where id = object_id('t')")
	writer.play("commit")
	f.receive(unmarked, "3")
}
