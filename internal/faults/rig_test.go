package faults

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/pgtest"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

const (
	pipelineFile = "p.yaml"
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

	sim     *asesim.Server
	simAddr string
	sa      *tds.Conn
	capture capture
	// One of these is capture, and the other is nil.
	triggers *triggerCapture
	agent    *agentCapture
	target   *postgresTarget

	workload *workload
	auditor  *auditor
	// teller is nil without the bank's tables.
	teller *teller
	// What the checks have covered so far.
	checks, rowsCompared, writesAudited int
}

// options say how a rig differs from the usual one.
type options struct {
	// agent, if set, has changes captured from the log, and not by triggers.
	agent *agentOptions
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
	r := &rig{t: t, program: o.program, dir: t.TempDir(), options: o, state: "state", tables: commonTables, random: rand.New(rand.NewPCG(*seed, 0))}
	if o.database == "" {
		o.database = pgtest.NewDatabase(t)
	}
	if r.program == "" {
		var err error
		r.program, err = product()
		must(t, err)
	}
	if o.agent == nil {
		r.startSource(asesim.Options{})
		r.triggers = newTriggerCapture(r)
		r.capture = r.triggers
	} else {
		r.tables = slices.Concat(logTables, commonTables)
		r.startSource(o.agent.simulator(r.dir))
		r.agent, r.teller = newAgentCapture(r), newTeller(t, o.database)
		r.capture = r.agent
	}
	r.target = newPostgresTarget(t, o.database, r.tables)
	r.workload = newWorkload(t, r.sa, o.agent != nil)
	r.auditor = newAuditor(r.workload.model)
	r.writeFile()
	t.Cleanup(r.endProcesses)
	return r
}

func (r *rig) writeFile() {
	o := r.options
	tables := strings.Replace(strings.Join(r.tables, ", "), heap, "{name: "+heap+", lock: true}", 1)
	file := fmt.Sprintf("name: faults\nsource: %s\ntarget: %s\ntables: [%s]\n%s\n",
		r.capture.section(o.silence), r.target.section(o.silence), tables, cmp.Or(o.tuning, usualTuning))
	must(r.t, os.WriteFile(filepath.Join(r.dir, pipelineFile), []byte(file), 0o600))
}

func (r *rig) startSource(o asesim.Options) {
	var err error
	r.sim, err = asesim.New(o)
	must(r.t, err)
	r.t.Cleanup(func() { _ = r.sim.Close() })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(r.t, err)
	go func() { _ = r.sim.Serve(listener) }()
	must(r.t, r.sim.Run(r.t.Context(), sourceSchema(r.tables)))
	r.simAddr = listener.Addr().String()
	r.sa = r.connect()
}

func (r *rig) connect() *tds.Conn {
	conn, err := tds.Connect(context.Background(), tds.Config{Addr: r.simAddr, User: "sa", Password: "sybase", Database: "demo", Encryption: tds.EncryptionOff})
	must(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// query gives the source's rows as text, with NULL as "".
func (r *rig) query(format string, args ...any) [][]string {
	r.t.Helper()
	results, err := r.sa.Query(r.t.Context(), fmt.Sprintf(format, args...))
	must(r.t, err)
	var rows [][]string
	for results.NextResult() {
		for results.Next() {
			cells := make([]string, len(results.Values()))
			for i, raw := range results.Values() {
				if raw != nil {
					cells[i], err = results.Columns()[i].Text(raw, r.sa.Charset())
					must(r.t, err)
				}
			}
			rows = append(rows, cells)
		}
	}
	must(r.t, results.Drain())
	return rows
}

func (r *rig) startWriters() { r.workload.start(r.connect) }

// writeTo commits a change to each of the tables. The writers must not be running.
func (r *rig) writeTo(tables ...string) {
	r.t.Helper()
	tx := r.workload.begin(r.sa)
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
