package faults

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

// scanOptions say how the log is scanned. The two forms differ in byte order too.
type scanOptions struct {
	marked bool
	// records bounds a read. By default it is small, so that many a transaction spans two.
	records int
}

var (
	markedScan   = scanOptions{marked: true}
	unmarkedScan = scanOptions{}
)

const (
	devicesFolder = "devices"
	brokerState   = "broker"
	// longestBody lets a handful of rows fill a page.
	longestBody = 400
)

func (o *scanOptions) simulator(dir string) asesim.Options {
	return asesim.Options{Devices: filepath.Join(dir, devicesFolder), BigEndian: o.marked, TornWrites: true}
}

// scanTables has every kind of storage. The heap is left out, since a scan needs keys.
var scanTables = map[string]struct{ key, scheme string }{
	ledger: {"clustered", "allpages"}, accounts: {"clustered", "allpages"}, audited: {"clustered", "datarows"},
	notes: {"nonclustered", "allpages"}, rewritten: {"clustered", "datapages"},
	wiped: {"clustered", "allpages"}, checking: {"clustered", "datarows"}, savings: {"clustered", "allpages"},
}

// rekeyedInPlace are the tables where a change of key may leave a row on its page. Without
// a mark the log cannot tell the old key, so these alone may need a repair.
var rekeyedInPlace = []string{notes, rewritten}

func createScanTables(tables []string) (sql string) {
	for _, table := range tables {
		body := fmt.Sprintf("varchar(%d)", longestBody)
		if table == notes {
			body = "text"
		}
		kind := scanTables[table]
		sql += fmt.Sprintf("create table %s (id int primary key %s, version int not null, body %s null) lock %s\ngo\n", table, kind.key, body, kind.scheme)
	}
	return sql
}

// scanCapture is all that the suite knows of capture by dbcc log.
type scanCapture struct {
	rig   *rig
	proxy *proxy
	// broker is nil if the tables are marked. link is before listen, its address.
	broker              *process
	link                *proxy
	listen, fingerprint string

	dumps       atomic.Int64
	brokerKills int
}

func newScanCapture(r *rig) *scanCapture {
	c := &scanCapture{rig: r, proxy: newProxy(r.t, r.simAddr)}
	c.prove()
	if !r.options.scan.marked {
		c.listen, c.fingerprint = lastingAddress(), c.identity(brokerState)
		c.link = newProxy(r.t, c.listen)
		r.t.Cleanup(func() { c.broker.kill() })
		c.startBroker()
	}
	return c
}

// prove stores what selftest would, in the form that docs/selftest.md gives.
func (c *scanCapture) prove() {
	r := c.rig
	build := mustQuery(r.t, r.connect(), "select @@version")[0][0]
	const schemes = `["allpages", "datapages", "datarows"]`
	proof := fmt.Sprintf(`{"format": 1, "build": %q, "page_size": 2048, "schemes": %s, "unmarked": %[2]s, "advance": "pageid"}`, build, schemes)
	folder, sum := filepath.Join(r.dir, r.state, "syphon", ".proofs"), sha256.Sum256([]byte(build))
	must(r.t, os.MkdirAll(folder, 0o700))
	must(r.t, os.WriteFile(filepath.Join(folder, fmt.Sprintf("%x-2048.json", sum[:12])), []byte(proof), 0o600))
}

func (c *scanCapture) identity(state string) string {
	p := c.rig.launch(state, "broker", "fingerprint")
	if p.exitCode() != 0 {
		c.rig.t.Fatal(p.lastWords())
	}
	return strings.TrimSpace(p.stdout.String())
}

func (c *scanCapture) startBroker() {
	r := c.rig
	c.broker = r.launch(brokerState, "broker", "--listen", c.listen, "--allow-paths", filepath.Join(r.dir, devicesFolder), "--trust", c.identity(r.state))
	c.broker.says("serving devices")
}

// killBroker returns a function that starts it again.
func (c *scanCapture) killBroker() (restart func()) {
	c.broker.kill()
	c.brokerKills++
	return c.startBroker
}

func (c *scanCapture) section(silence time.Duration) string {
	keys := "mark: true"
	if c.broker != nil {
		keys = fmt.Sprintf("broker: {address: '%s', fingerprint: '%s'}", c.link.addr, c.fingerprint)
	}
	return fmt.Sprintf("{url: 'ase://sa:sybase@%s/demo', capture: logscan, logscan: {%s, records: %d, advance: 100ms}, password_encryption: 'off', %s}",
		c.proxy.addr, keys, cmp.Or(c.rig.options.scan.records, 500), lockWait(silence))
}

// keepDumping frees the log as far as it may be a few times a second, until the test ends.
// Its pages are soon used again.
func (c *scanCapture) keepDumping() {
	var running sync.WaitGroup
	t, conn := c.rig.t, c.rig.connect()
	random := rand.New(rand.NewPCG(*seed, 1+writers))
	running.Go(func() {
		for {
			select {
			case <-t.Context().Done():
				return
			case <-time.After(between(random, 0, 600*time.Millisecond)):
			}
			if err := conn.exec(dumpLog); err != nil {
				t.Error(err)
				return
			}
			c.dumps.Add(1)
		}
	})
	t.Cleanup(running.Wait)
}

const dumpLog = "dump transaction demo with truncate_only"

// repairs lists the tables that any run has had to repair, or to copy again unasked.
func (c *scanCapture) repairs() (tables []string) {
	for _, p := range c.rig.processes {
		for line := range strings.Lines(p.output()) {
			for _, table := range c.rig.tables {
				if (strings.Contains(line, "repairing it") || strings.Contains(line, "reloading it")) && strings.Contains(line, "dbo."+table) && !slices.Contains(tables, table) {
					tables = append(tables, table)
				}
			}
		}
	}
	return tables
}

// needlessRepairs finds those that could hide a lost change. A nil capture finds none.
func (c *scanCapture) needlessRepairs() (found violations) {
	if c == nil {
		return nil
	}
	for _, table := range c.repairs() {
		if c.broker == nil || !slices.Contains(rekeyedInPlace, table) {
			found.add(repaired, "%s was compared whole", table)
		}
	}
	return found
}

func (c *scanCapture) sourceProxy() *proxy { return c.proxy }

func (c *scanCapture) beginning() moment {
	return moment{name: "the start of capture", proxy: c.proxy, has: "lock table"}
}

func (c *scanCapture) reading() moment {
	return moment{name: "a read of the log", proxy: c.proxy, has: "dbcc log"}
}

func (c *scanCapture) releasing() moment {
	return moment{name: "a move of the truncation point", proxy: c.proxy, has: "pageid"}
}

func (c *scanCapture) settling() moment { return c.releasing().after(1) }

// checkpointing comes between the reading of an update and that of its page.
func (c *scanCapture) checkpointing() moment {
	return moment{name: "a checkpoint", proxy: c.proxy, has: "checkpoint"}
}

// fetching is any request to the broker: each record of TLS starts so.
func (c *scanCapture) fetching() moment {
	return moment{name: "a request for pages", proxy: c.link, has: "\x17\x03\x03"}
}

func (c *scanCapture) lookingUp() moment {
	return moment{name: "the reading of a long value", proxy: c.proxy, has: "[" + notes + "]"}
}

func (*scanCapture) ownPhase() phase { return inScan }

func (c *scanCapture) phases(_ *process, tables []progress) []phase {
	phases := handOvers(c.rig.t, tables)
	if c.proxy.unanswered() {
		phases = append(phases, inScan)
	}
	return phases
}

// barrier waits for a poll that begins after now. A beat is the source's time in
// microseconds, which may be rounded up to a tick.
func (c *scanCapture) barrier() func() bool {
	goal := time.Now().Add(4 * time.Millisecond).UnixMicro()
	return func() bool { return c.rig.target.beat() > goal }
}
