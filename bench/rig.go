package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/syphon-cdc/syphon/internal/pgtest"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

type settings struct {
	runs    int
	scale   float64
	program string
}

// rig is one job's simulator, database and folder. Its methods end the job on
// any fault, through must, so that a job reads as its method.
type rig struct {
	settings
	*report
	ctx    context.Context
	server *pgtest.Server

	sim   *asesim.Server
	addr  string
	dir   string
	pgURL string
	pg    *pgconn.PgConn
	// capture is the keys that choose another one than triggers.
	capture string
	// cleanUps run in reverse when the job ends.
	cleanUps []func()
}

// fault is the panic that ends a job.
type fault struct{ error }

func must(err error) {
	if err != nil {
		panic(fault{err})
	}
}

func got[T any](v T, err error) T {
	must(err)
	return v
}

func measure(ctx context.Context, s settings, g group) (_ *report, err error) {
	if s.program, err = filepath.Abs(s.program); err != nil {
		return nil, err
	}
	server, err := pgtest.Start(pgtest.Options{Durable: true, Settings: g.postgres})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	results := &report{repeats: s.runs, tuning: g.postgres}
	for _, j := range g.jobs {
		log.Print(j.name)
		r := &rig{settings: s, report: results, ctx: ctx, server: server}
		if err := r.do(j, cmp.Or(g.agentSecond, 10*time.Millisecond)); err != nil {
			return results, fmt.Errorf("%s: %w", j.name, err)
		}
		debug.FreeOSMemory()
	}
	return results, nil
}

func (r *rig) do(j job, agentSecond time.Duration) (err error) {
	defer func() {
		for _, cleanUp := range slices.Backward(r.cleanUps) {
			cleanUp()
		}
		switch cause := recover().(type) {
		case nil:
		case fault:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	r.dir = got(os.MkdirTemp("", "syphon-bench-"))
	r.later(func() { _ = os.RemoveAll(r.dir) })
	r.startSimulator(asesim.Options{Interfaces: filepath.Join(r.dir, "interfaces"), AgentSecond: agentSecond})
	r.pgURL = got(r.server.CreateDatabase(r.ctx))
	r.later(r.dropDatabase)
	r.pg = r.connectPostgres(r.pgURL)
	r.postgres = r.sql("select split_part(current_setting('server_version'), ' ', 1)")
	j.run(r)
	return nil
}

const pageSize = 4096

// startSimulator replaces any that the job has.
func (r *rig) startSimulator(opts asesim.Options) {
	opts.PageSize = pageSize
	sim := got(asesim.New(opts))
	r.later(func() { _ = sim.Close() })
	listener := got(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = sim.Serve(listener) }()
	r.sim, r.addr = sim, listener.Addr().String()
}

func (r *rig) later(cleanUp func()) { r.cleanUps = append(r.cleanUps, cleanUp) }

// dropDatabase keeps one job's tables from being vacuumed during the next.
func (r *rig) dropDatabase() {
	if conn, err := pgconn.Connect(r.ctx, r.server.URL("postgres")); err == nil {
		_ = conn.Exec(r.ctx, "drop database "+filepath.Base(strings.Split(r.pgURL, "?")[0])+" with (force)").Close()
		_ = conn.Close(r.ctx)
	}
}

func (r *rig) connectPostgres(url string) *pgconn.PgConn {
	conn := got(pgconn.Connect(r.ctx, url))
	r.later(func() { _ = conn.Close(context.Background()) })
	return conn
}

func (r *rig) connectASE() *tds.Conn {
	conn := got(tds.Connect(r.ctx, tds.Config{Addr: r.addr, User: "sa", Password: "sybase", Database: "demo"}))
	r.later(func() { _ = conn.Close() })
	must(conn.Exec(r.ctx, "set nocount on"))
	return conn
}

func (r *rig) size(n int) int { return max(int(float64(n)*r.scale), 1) }

func (r *rig) period(d time.Duration) time.Duration { return time.Duration(float64(d) * r.scale) }

func (r *rig) sleep(d time.Duration) {
	select {
	case <-r.ctx.Done():
		must(r.ctx.Err())
	case <-time.After(d):
	}
}

// ase runs a script on the simulator.
func (r *rig) ase(format string, args ...any) { must(r.sim.Run(r.ctx, fmt.Sprintf(format, args...))) }

// sql runs statements on PostgreSQL, and returns the last one's first cell.
func (r *rig) sql(format string, args ...any) string {
	results := got(r.pg.Exec(r.ctx, fmt.Sprintf(format, args...)).ReadAll())
	if rows := results[len(results)-1].Rows; len(rows) > 0 {
		return string(rows[0][0])
	}
	return ""
}

// expect counts at the target, so that nothing is timed that did not happen.
func (r *rig) expect(want int, format string, args ...any) {
	if cell := r.sql(format, args...); cell != strconv.Itoa(want) {
		must(fmt.Errorf("%.200s gave %s, not %d", fmt.Sprintf(format, args...), cell, want))
	}
}

// timed first lets PostgreSQL write out what earlier work left.
func (r *rig) timed(work func()) float64 {
	r.sql("checkpoint")
	began := time.Now()
	work()
	return time.Since(began).Seconds()
}

// pipeline writes a pipeline file with every setting at its default.
func (r *rig) pipeline(addr, tables string) {
	r.writePipeline(r.aseKeys(addr), r.postgresKeys(), tables)
}

func (r *rig) aseKeys(addr string) string {
	return fmt.Sprintf("url: 'ase://sa:sybase@%s/demo'%s", addr, r.capture)
}

func (r *rig) postgresKeys() string { return fmt.Sprintf("url: '%s'", r.pgURL) }

func (r *rig) writePipeline(source, target, tables string) {
	text := fmt.Sprintf("name: bench\nsource: {%s}\ntarget: {%s}\ntables: [%s]\n", source, target, tables)
	must(os.WriteFile(filepath.Join(r.dir, "p.yaml"), []byte(text), 0o600))
}
