package e2e

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

func (l *lab) hasNoReplication() {
	l.t.Helper()
	l.expect(l.ourObjects())
	l.expect(l.aseRows("select name from sysobjects where sysstat < 0 select name from master..syslogshold select is_rep_agent_enabled(db_id())"), "0")
}

func TestLog_TeardownLeavesNothing(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 2)
	l.items("u", 2)
	l.write(file{tables: "'*'"})
	l.ok("check p.yaml", "query tcp ether 127.0.0.1")
	l.hasNoReplication()
	run := l.follow("t", "u")
	spool := l.spoolDir()
	l.ok("teardown p.yaml u")
	l.ase("delete t where id = 1")
	l.converges("t")
	l.ok("teardown p.yaml")
	run.exits(1, "torn down")
	l.hasNoReplication()
	if _, err := os.Stat(spool); err == nil {
		t.Error("the spool is still there")
	}
	l.write(file{tables: "'*'", targetKeys: "existing: truncate,"})
	l.ok(catchUp)
	l.equal("t", "u")
}

func TestLog_SetupByADBA(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 2)
	l.ase("exec sp_addlogin reader, 'password1'\ngo\nexec sp_adduser reader\ngo\ngrant select on t to reader")
	l.write(file{tables: "t", login: "reader:password1", source: "setup: manual,"})
	for _, sql := range []string{"grant role replication_role to [reader]", "exec sp_configure 'enable rep agent threads', 1"} {
		l.fails("check p.yaml", sql)
		l.ase("use master\ngo\n" + sql)
	}
	checked := l.fails("check p.yaml", "This step holds a password").output()
	script := l.ok("setup p.yaml --print", "-- LAB\n", "query tcp ether 127.0.0.1")
	password := regexp.MustCompile(`'enable', 'LAB', '\w+', '(\w{26})'`).FindStringSubmatch(script)
	if password == nil || strings.Contains(checked, "'enable', 'LAB'") {
		t.Fatal(script, checked)
	}
	l.tsql(script)
	removal := l.ok("teardown p.yaml --print")
	l.ok(catchUp)
	l.ase("begin tran delete t where id = 1 commit")
	l.ok(catchUp)
	l.equal("t")
	// The begin of that transaction came with the hash of sa's password.
	hash := sha256.Sum256([]byte("sybase"))
	l.must(filepath.WalkDir(l.dir, func(path string, _ os.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // a folder has none
		if strings.Contains(string(data), password[1]) || strings.Contains(string(data), hex.EncodeToString(hash[:])) {
			t.Errorf("%s has a secret", path)
		}
		return err
	}))
	l.tsql(removal)
	l.hasNoReplication()
}

func TestLog_TableOfAnotherOwner(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 1)
	l.ase("exec sp_addlogin ann, 'password1'\ngo\nexec sp_adduser ann\ngo\ncreate table ann.t (id int primary key)")
	l.write(file{tables: "dbo.t, ann.t"})
	l.ok(catchUp)
	l.ase("insert ann.t values (5) insert dbo.t values (6, 'x')")
	l.ok(catchUp)
	l.equal("t", "ann.t")
	l.ok("teardown p.yaml")
	l.hasNoReplication()
}

func TestLog_CheckRefuses(t *testing.T) {
	const threads = "exec sp_configure 'enable rep agent threads', 1\ngo\n"
	for name, c := range map[string]struct {
		ours      bool
		file      file
		sql, says string
	}{
		"another agent":    {sql: threads + "exec sp_config_rep_agent demo, 'enable', 'RS1', 'rs_user', 'pw'", says: "replicated already, to RS1 as rs_user"},
		"another reader":   {sql: "dbcc settrunc('ltm', 'valid')", says: "another product holds"},
		"second pipeline":  {ours: true, file: file{name: "second"}, says: "read by pipeline test"},
		"second target":    {ours: true, file: file{target: "sqlite:other.db"}, says: "belong to a pipeline of this name"},
		"short keywords":   {ours: true, sql: "exec sp_config_rep_agent demo, 'short ltl keywords', 'true'", says: "'short ltl keywords' changes what it sends"},
		"another capture":  {ours: true, file: file{source: "capture: triggers,"}, says: "was started with `capture: repagent`"},
		"dot in a name":    {sql: "create table [ann.t] (id int primary key)", file: file{tables: "'ann*'"}, says: "the dot in its name"},
		"filter on a text": {sql: "alter table t add body text null", file: file{tables: `{name: t, where: "body like 'a%'"}`}, says: "cannot be in a where"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLogLab(t, asesim.Options{})
			l.items("t", 1)
			if l.write(file{tables: "t"}); c.ours {
				l.ok(catchUp)
			}
			l.ase(c.sql)
			c.file.tables = cmp.Or(c.file.tables, "t")
			l.write(c.file)
			before := l.aseRows("select name from master..syslogshold select name, sysstat from sysobjects where type = 'U'")
			l.fails("check p.yaml", c.says)
			l.fails(catchUp, c.says)
			if name != "short keywords" {
				<-l.start("teardown p.yaml").ended
			}
			l.expect(l.aseRows("select name from master..syslogshold select name, sysstat from sysobjects where type = 'U'"), before...)
		})
	}
}

func TestLog_StoppedAgentIsRestarted(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 2)
	l.write(file{tables: "t"})
	run := l.follow("t")
	l.ase("exec sp_stop_rep_agent demo, 'nowait'\ngo\ndelete t where id = 1")
	run.says("it has stopped")
	l.converges("t")
	l.ase("exec sp_stop_rep_agent demo, 'nowait'\ngo\nexec sp_config_rep_agent demo, 'rs password', 'wrong'\ngo\ndelete t where id = 2")
	run.says("wrong user or password")
	l.ase("update syphon_repagent set secret = null")
	l.ok("setup p.yaml")
	l.converges("t")
}

func TestLog_OnlyTheSourceMayConnect(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 1)
	l.write(file{tables: "t", source: "capture: repagent, repagent: {listen: '" + l.agentAddr + "', server: LAB, from: 192.0.2.0/24},"})
	run := l.start("run p.yaml").says("it is not from the source")
	conn, err := net.Dial("tcp", l.agentAddr)
	l.must(err)
	if reply, _ := io.ReadAll(conn); len(reply) > 0 {
		t.Errorf("it answered %q", reply)
	}
	if l.must(conn.Close()); strings.Contains(run.output(), "has connected") {
		t.Error(run.output())
	}
}

// garble puts a relay between the agent and Syphon, which gives the value "poison"
// an unknown marker for as long as that is set.
func (l *lab) garble() *atomic.Bool {
	relay, err := net.Listen("tcp", "127.0.0.1:0")
	l.must(err)
	l.t.Cleanup(func() { _ = relay.Close() })
	l.must(os.WriteFile(l.interfaces, fmt.Appendf(nil, "LAB\n\tquery tcp ether 127.0.0.1 %d\n", relay.Addr().(*net.TCPAddr).Port), 0o600))
	var on atomic.Bool
	pass := func(to, from net.Conn) {
		buf := make([]byte, 64<<10)
		for n, err := from.Read(buf); err == nil; n, err = from.Read(buf) {
			if at := bytes.Index(buf[:n], []byte(`~"'poison`)); at >= 0 && on.Load() {
				buf[at+1] = 'z'
			}
			_, _ = to.Write(buf[:n]) // the other direction notices a failure
		}
		_ = to.Close()
	}
	go func() {
		for agent, err := relay.Accept(); err == nil; agent, err = relay.Accept() {
			if syphon, err := net.Dial("tcp", l.agentAddr); err != nil {
				_ = agent.Close()
			} else {
				go pass(agent, syphon)
				go pass(syphon, agent)
			}
		}
	}()
	return &on
}

func TestLog_UnknownMarkerStopsCapture(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	garbled := l.garble()
	l.items("t", 1)
	l.write(file{tables: "t"})
	l.ok(catchUp)
	garbled.Store(true)
	l.ase("insert t values (2, 'before') insert t values (3, 'poison') insert t values (4, 'after')")
	l.fails(catchUp, "the log cannot be read on from 0x0000", "marker")
	l.expect(l.pgRows("select max(id) from t"), "2")
	l.start("run p.yaml").says("msg=stopped")
	garbled.Store(false)
	l.ok("resume p.yaml")
	l.converges("t")
}

func TestLog_LateScript(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 5)
	l.items("u", 5)
	l.write(file{tables: "t"})
	l.ok(catchUp)
	l.write(file{tables: "t, u"})
	script := l.ok("setup p.yaml --print")
	l.ok(catchUp)
	l.tsql(script)
	l.ase("delete u where id = 1")
	l.ok(catchUp)
	l.equal("u")
}

func TestLog_RunThatCannotReceiveHoldsNoLog(t *testing.T) {
	l := newLogLab(t, asesim.Options{})
	l.items("t", 1)
	l.must(os.WriteFile(filepath.Join(l.dir, "plain"), nil, 0o600))
	l.write(file{tables: "t", source: "spool: {dir: plain/spool}, exclude_users: [SA],"})
	taken, err := net.Listen("tcp", l.agentAddr)
	l.must(err)
	l.ok("check p.yaml", "could not listen for the agent", `"SA", which is no login`)
	l.must(taken.Close())
	l.fails(catchUp, "plain", "source.spool.dir")
	l.hasNoReplication()
}
