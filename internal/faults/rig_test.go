package faults

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
	"github.com/syphon-cdc/syphon/internal/sim/sqlanywhere/sqlanytest"
)

const (
	pipelineFile = "p.yaml"
	pipelineName = "faults"
	// Chunks and batches are small, so that there are many commits to come between.
	chunkRows = 50
	batchRows = 100
	// patience only bounds a test that has failed.
	patience = 2 * time.Minute
)

// rig is one pipeline, with its servers, workload and checker. The program
// reaches both servers through proxies, and the test reaches them directly.
// Only the test's own goroutine may use it.
type rig struct {
	t            *testing.T
	program, dir string
	options      options
	// state is the state folder of the next process.
	state     string
	tables    []string
	random    *rand.Rand
	processes []*process

	// owner is that of the source's tables.
	owner string
	dial  func() (session, error)
	admin session
	// sim and simAddr are for an ASE source.
	sim     *asesim.Server
	simAddr string
	capture capture
	// One of these is capture, and the others are nil.
	triggers *triggerCapture
	agent    *agentCapture
	scan     *scanCapture
	dbtran   *dbtranCapture
	spool    spoolFiles
	target   *target
	// kafka is that target's store, if it is of that kind.
	kafka *kafkaStore
	// beside is a second target, or nil. Commands and moments are the first one's.
	beside *target

	workload *workload
	// teller is nil without the bank's tables, for Kafka, and where the target only converges.
	teller *teller
	// What the checks have covered so far.
	checks, rowsCompared, writesAudited int
}

// options say how a rig differs from the usual one.
type options struct {
	// agent, if set, has changes captured from the log, and not by triggers.
	agent *agentOptions
	// scan, if set, has them read through dbcc log.
	scan *scanOptions
	// dbtran, if set, makes the source a SQL Anywhere, and toAnywhere the target.
	dbtran     *dbtranOptions
	toAnywhere bool
	// toKafka makes the target that, and withPostgres adds a second.
	toKafka, withPostgres bool
	// noSnapshots has a SQL Anywhere target's readers wait for its writers.
	noSnapshots bool
	// from and to are the servers of a pair, in which the workload has those ids.
	from *anywhereSource
	to   *sqlanytest.Server
	ids  idRange
	// program is the product by default.
	program string
	// database is the URL of an empty one; by default, on a shared server.
	database string
	// silence, if set, is how long the program bears a silent server.
	silence time.Duration
	// tuning is the file's sections after its tables.
	tuning string
}

// usualTuning turns off automatic repairs, which would hide a lost row.
var usualTuning = fmt.Sprintf("copy: {chunk_rows: %d}\nfollow: {poll: 100ms, batch_rows: %d}\nverify: {watch: 0s}", chunkRows, batchRows)

func newRig(t *testing.T, o options) *rig {
	t.Helper()
	r := newEmptyRig(t, o)
	r.workload.fill(r.admin)
	return r
}

func newEmptyRig(t *testing.T, o options) *rig {
	t.Helper()
	r := &rig{t: t, program: o.program, dir: t.TempDir(), options: o, state: "state", tables: commonTables, random: rand.New(rand.NewPCG(*seed, uint64(o.ids)))}
	if r.spool.rig = r; r.program == "" {
		var err error
		r.program, err = product()
		must(t, err)
	}
	if o.to != nil {
		r.tables = pairTables
	} else if o.agent != nil || o.dbtran != nil {
		r.tables = slices.Concat(logTables, commonTables)
	} else if o.scan != nil {
		r.tables = slices.Concat(logTables[1:], commonTables)
	}
	d := aseDialect
	switch {
	case o.dbtran != nil:
		r.startAnywhere()
		r.capture, d = r.dbtran, anywhereDialect
	case o.agent != nil:
		r.startASE(o.agent.simulator(r.dir))
		r.agent = newAgentCapture(r)
		r.capture = r.agent
	case o.scan != nil:
		r.startASE(o.scan.simulator(r.dir))
		r.scan = newScanCapture(r)
		r.capture = r.scan
	default:
		r.startASE(asesim.Options{})
		r.triggers = newTriggerCapture(r)
		r.capture = r.triggers
	}
	r.admin = r.connect()
	r.workload = newWorkload(t, d, r.tables, o.ids)
	r.workload.eases = o.dbtran != nil || o.toAnywhere
	converges := o.scan != nil && !o.scan.marked
	r.workload.stretches, r.workload.keepsAuditedKeys = o.scan != nil, d.sparse || converges
	switch {
	case o.toAnywhere || o.to != nil:
		r.target = r.newAnywhereTarget()
	case o.toKafka:
		r.target = r.newKafkaTarget()
	default:
		r.target = r.newPostgresTarget()
	}
	if o.withPostgres {
		r.beside = r.newPostgresTarget()
	}
	if r.target.auditor.converges = converges; r.workload.forLog && r.target.db != nil && !converges {
		r.teller = newTeller(t, r.target.db)
	}
	r.writeFile()
	t.Cleanup(r.endProcesses)
	return r
}

func (r *rig) writeFile() {
	o := r.options
	tables := strings.Replace(strings.Join(r.tables, ", "), heap, "{name: "+heap+", lock: true, existing: refuse}", 1)
	section := func(g *target) string { return g.section(g.proxy.addr, o.silence) }
	target := "target: " + section(r.target)
	if r.beside != nil {
		target = fmt.Sprintf("targets: [%s, %s]", section(r.target), section(r.beside))
	}
	file := fmt.Sprintf("name: %s\nsource: %s\n%s\ntables: [%s]\n%s\n", pipelineName, r.capture.section(o.silence), target, tables, cmp.Or(o.tuning, usualTuning))
	must(r.t, os.WriteFile(filepath.Join(r.dir, pipelineFile), []byte(file), 0o600))
}

func (r *rig) startASE(o asesim.Options) {
	var err error
	r.sim, err = asesim.New(o)
	must(r.t, err)
	r.t.Cleanup(func() { _ = r.sim.Close() })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(r.t, err)
	go func() { _ = r.sim.Serve(listener) }()
	tables := createTables(r.tables, " lock datarows")
	if o.Devices != "" {
		tables = createScanTables(r.tables)
	}
	must(r.t, r.sim.Run(r.t.Context(), aseSchema(tables)))
	r.simAddr = listener.Addr().String()
	r.owner, r.dial = "dbo", func() (session, error) { return dialASE(r.simAddr) }
}

func (r *rig) startAnywhere() {
	source := r.options.from
	if source == nil {
		source = r.options.dbtran.start(r.t, r.tables)
	}
	r.dbtran = &dbtranCapture{rig: r, source: source, proxy: newProxy(r.t, source.Addr())}
	r.owner, r.dial = sqlanytest.User, func() (session, error) { return dialAnywhere(source.Server) }
}

func (r *rig) connect() session {
	conn, err := r.dial()
	must(r.t, err)
	r.t.Cleanup(conn.close)
	return conn
}

// query reads the source.
func (r *rig) query(format string, args ...any) [][]string {
	r.t.Helper()
	return mustQuery(r.t, r.admin, format, args...)
}

func (r *rig) startWriters() { r.workload.start(r.connect) }

// writeTo commits a change to each of the tables. The writers must not be running.
func (r *rig) writeTo(tables ...string) {
	r.t.Helper()
	tx := r.workload.begin(r.admin)
	for _, table := range tables {
		switch id := 1 + r.random.Int64N(keySpace); table {
		case ledger:
			tx.enter(3)
		case heap:
			tx.addTwins(1+id%heapGroups, 2)
		case checking, savings:
			tx.transfer(id, id, 1, 5)
		default:
			tx.write(table, id)
		}
	}
	must(r.t, tx.commit())
}

// reload asks for the tables to be copied again.
func (r *rig) reload(tables ...string) {
	r.t.Helper()
	if slices.ContainsFunc(tables, isBank) {
		r.teller.watch(false)
	}
	r.ok("reload", tables...)
}

// busy waits until the process has delivered some more of what the writers commit.
func (r *rig) busy(run *process, batches int) {
	r.t.Helper()
	held := r.target.applying(audited).after(batches).arm()
	run.reaches(held)
	held.pass()
}

// follow starts the program, and returns once it has delivered a change to
// every table. The writers must not be running.
func (r *rig) follow() *process {
	r.t.Helper()
	run := r.start("run")
	r.require(r.checkLive(run))
	r.writeTo(r.tables...)
	r.require(r.checkLive(run))
	return run
}

// until waits for done, and polls less often as time goes by.
func (r *rig) until(what string, done func() bool) {
	r.t.Helper()
	for began := time.Now(); !done(); time.Sleep(min(20*time.Millisecond+time.Since(began)/4, time.Second)) {
		if time.Since(began) > patience {
			r.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// await fails the test if ended, which may be nil, is closed before event.
func (r *rig) await(what string, event, ended <-chan struct{}) {
	r.t.Helper()
	select {
	case <-event:
	case <-ended:
		r.t.Fatalf("the program ended before %s", what)
	case <-time.After(patience):
		r.t.Fatalf("gave up waiting for %s", what)
	}
}
