package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

var agentPorts atomic.Int32

// agentPort finds a free port below those that the system hands out, since it must
// stay free between the runs of a test.
func agentPort() string {
	for {
		port := strconv.Itoa(20000 + (os.Getpid()*97+int(agentPorts.Add(1)))%10000)
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			_ = listener.Close()
			return port
		}
	}
}

// newLogLab is a lab whose files capture by RepAgent. No reply may be out of step.
func newLogLab(t *testing.T, options asesim.Options) *lab {
	t.Helper()
	options.Interfaces, options.AgentSecond = filepath.Join(t.TempDir(), "interfaces"), 10*time.Millisecond
	l := newLab(t, options)
	port := agentPort()
	l.agentAddr, l.interfaces = "127.0.0.1:"+port, options.Interfaces
	l.must(os.WriteFile(options.Interfaces, []byte("LAB\n\tquery tcp ether 127.0.0.1 "+port+"\n"), 0o600))
	t.Cleanup(func() {
		for _, fault := range l.sim.AgentFaults() {
			t.Error(fault)
		}
	})
	return l
}

// follow starts a run, and waits until the tables are in step.
func (l *lab) follow(tables ...string) *process {
	l.t.Helper()
	run := l.start("run p.yaml")
	for _, table := range tables {
		run.says("msg=following table=dbo." + table + "\n")
	}
	return run
}

func (l *lab) logPages() int {
	l.t.Helper()
	pages, err := strconv.Atoi(l.aseRows("select data_pages(db_id(), 8)")[0])
	l.must(err)
	return pages
}

func (l *lab) untilLogIsFree() {
	l.t.Helper()
	l.until(func() string {
		if pages := l.logPages(); pages > 3 {
			return fmt.Sprintf("the log has %d pages", pages)
		}
		return ""
	})
}

type logStatus struct {
	Held     int64 `json:"held_bytes"`
	Spool    int64 `json:"spool_bytes"`
	Warnings []string
}

func (l *lab) logStatus() logStatus {
	l.t.Helper()
	var status struct{ Log logStatus }
	l.must(json.Unmarshal([]byte(l.ok("status p.yaml --json")), &status))
	return status.Log
}

func (l *lab) spoolDir() string {
	l.t.Helper()
	dirs, err := filepath.Glob(filepath.Join(l.dir, "state", "syphon", "spool-*"))
	if l.must(err); len(dirs) != 1 {
		l.t.Fatalf("spools: %q", dirs)
	}
	return dirs[0]
}

// churn rewrites every row of an items table that many times, each in a transaction.
func (l *lab) churn(table string, times int) {
	l.t.Helper()
	l.ase(fmt.Sprintf(`declare @i int select @i = 0
while @i < %d begin update %s set label = convert(varchar(10), @i) + ' ' + substring(label, 1, 15) select @i = @i + 1 end`, times, table))
}
